"""Lists the files, folders and links of a project's copy.

Every path here is absolute, and is spelled as the copy has it: it may lead through a link whose target is carried.
"""

import errno
import os
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from torchmatrix._base.errors import UsageError
from torchmatrix._base.files import RESULTS_MARKER
from torchmatrix._project.ignore_rules import IgnoreRules, rules_for

_MOST_FILES = 200_000
_MOST_BYTES = 4 * 1024**3
_NEVER_COPIED = {".git", ".hg", ".nox", ".tox", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}


def is_never_copied(path: Path) -> bool:
    """Tell whether this is a tool's cache, a virtual environment or a folder of our results."""
    if path.name in _NEVER_COPIED:
        return True
    return os.path.exists(path / "pyvenv.cfg") or os.path.exists(path / RESULTS_MARKER)


@dataclass(frozen=True)
class _Link:
    path: Path
    reached_through: tuple[Path, ...]  # the real folders that were carried on the way to it


class Listing:
    def __init__(self, root: Path, exclude: Sequence[str] = ()) -> None:
        self.root = root
        self.files: set[Path] = set()
        self.folders: set[Path] = set()
        self.links: set[Path] = set()  # those that stay links
        self.ignored: list[Path] = []
        self._root_prefix = os.path.join(root, "")
        self._exclude = GitIgnoreSpec.from_lines(exclude)
        self._exclude_has_exceptions = any(pattern.startswith("!") for pattern in exclude)
        self._pending_links: deque[_Link] = deque()
        self._seen_links: set[Path] = set()
        self._byte_count = 0

    def name_of(self, path: Path) -> str:
        """Return a path relative to the project's root. It starts with `..` if it is outside."""
        text = str(path)
        if text.startswith(self._root_prefix):  # the usual case, for which relpath is slow
            return text.removeprefix(self._root_prefix)
        return os.path.relpath(text, self.root)

    def add_project(self) -> None:
        """Add the project's folder, less what it ignores."""
        self._add_folder(self.root, rules_for(self.root), ())

    def add_outside(self, path: Path) -> None:
        """Add a file or folder from outside the project, less what that folder ignores."""
        if not self.is_excluded(path):
            self._add_content(path, ())

    def add_even_if_ignored(self, path: Path) -> None:
        for parent in path.parents:
            if parent != self.root and parent.is_relative_to(self.root) and is_never_copied(parent):
                return
        self._add_entry(path, IgnoreRules(), ())

    def settle_links(self, top: Path) -> None:
        """Keep each link that will work in a copy of `top`, and carry the target of every other one."""
        while self._pending_links:
            link = self._pending_links.popleft()
            text = os.readlink(link.path)
            if self._is_dangling(link.path) or text == os.devnull or self._works_in_copy(link.path, text, top):
                self.links.add(link.path)
            else:
                self._add_content(link.path, link.reached_through)

    def is_excluded(self, path: Path) -> bool:
        if not self._exclude.patterns:
            return False
        name = self.name_of(path)
        if not os.path.isdir(path):
            return self._exclude.match_file(name)
        # With a `!pattern`, a file in an excluded folder may be wanted after all.
        return not self._exclude_has_exceptions and self._exclude.match_file(f"{name}/")

    def _add_folder(self, folder: Path, rules: IgnoreRules, reached_through: tuple[Path, ...]) -> None:
        self.folders.add(folder)
        try:
            names = sorted(os.listdir(folder))
            rules = rules.within(folder)
        except OSError as error:
            raise self._refusal(folder, f"it cannot be read ({error.strerror})") from None
        for name in names:
            self._add_entry(folder / name, rules, reached_through)

    def _add_entry(self, path: Path, rules: IgnoreRules, reached_through: tuple[Path, ...]) -> None:
        is_link = os.path.islink(path)
        is_folder = os.path.isdir(path)
        if path.name == ".git" or (is_folder and is_never_copied(path)) or self.is_excluded(path):
            return
        # To git, a link to a folder is no folder.
        if rules.ignores(path, is_folder=is_folder and not is_link):
            self.ignored.append(path)
        elif is_link:
            self._add_link(_Link(path, reached_through))
        elif is_folder:
            self._add_folder(path, rules, reached_through)
        elif path.is_file():  # not a socket or a pipe
            self._add_file(path)

    def _add_link(self, link: _Link) -> None:
        if link.path not in self._seen_links:
            self._seen_links.add(link.path)
            self._pending_links.append(link)

    def _add_content(self, path: Path, reached_through: tuple[Path, ...]) -> None:
        """Add a file or a folder, which may be behind a link."""
        if path.is_file():
            self._add_file(path)
            return
        real_path = path.resolve()
        if not path.is_dir():
            raise self._refusal(path, f"it leads to {real_path}, which is neither a file nor a folder")
        holds_the_link = path.is_symlink() and path.parent.resolve().is_relative_to(real_path)
        if holds_the_link or real_path in reached_through:
            raise self._refusal(path, f"it leads back to {real_path}, in a loop")
        self._add_folder(path, rules_for(path), (*reached_through, real_path))

    def _add_file(self, path: Path) -> None:
        if path in self.files:
            return
        if not os.access(path, os.R_OK):
            raise self._refusal(path, "it cannot be read")
        self.files.add(path)
        self._byte_count += path.stat().st_size
        if len(self.files) > _MOST_FILES or self._byte_count > _MOST_BYTES:
            raise self._too_large()

    def _is_dangling(self, link: Path) -> bool:
        try:
            link.stat()
        except (FileNotFoundError, NotADirectoryError):
            return True
        except OSError as error:
            if error.errno == errno.ELOOP:
                raise self._refusal(link, "it leads back to itself, in a loop") from None
            raise self._refusal(link, f"its target cannot be read ({error.strerror})") from None
        return False

    def _works_in_copy(self, link: Path, text: str, top: Path) -> bool:
        """Tell whether every step of a link's text is in the copy, and the last one is the link's real target."""
        if os.path.isabs(text):
            return False
        place = link.parent
        for step in PurePosixPath(text).parts:
            place = Path(os.path.normpath(place / step))
            is_on_way_to_root = place in self.root.parents and place.is_relative_to(top)
            if not self._has(place) and not is_on_way_to_root:
                return False
        return self._has(place) and place.resolve() == link.resolve()

    def _has(self, path: Path) -> bool:
        return path in self.files or path in self.folders or path in self._seen_links

    def _top_name(self, path: Path) -> str:
        """Name what a user would exclude to be rid of this file: the link that it is behind, or its top folder."""
        parts = PurePosixPath(self.name_of(path)).parts
        for count in range(1, len(parts) + 1):
            if self.root.joinpath(*parts[:count]) in self._seen_links:
                return "/".join(parts[:count])
        return "/".join(parts[: parts.count("..") + 1])

    def _too_large(self) -> UsageError:
        sizes: Counter[str] = Counter()
        for path in self.files:
            if len(self.files) > _MOST_FILES:
                sizes[self._top_name(path)] += 1
            else:
                sizes[self._top_name(path)] += path.stat().st_size
        return UsageError(
            f"{self.root} is too large to copy: a job takes up to {_MOST_FILES:,} files and 4 GiB. "
            f"`{sizes.most_common(1)[0][0]}` is the largest part so far: add it to `exclude`."
        )

    def _refusal(self, path: Path, reason: str) -> UsageError:
        return UsageError(f"`{self.name_of(path)}` cannot be copied: {reason}. Mend that, or add it to `exclude`.")
