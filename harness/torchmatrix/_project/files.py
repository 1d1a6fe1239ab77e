"""Which files go into a job."""

import contextlib
import functools
import os
import re
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pathspec import GitIgnoreSpec

from torchmatrix._base.errors import UsageError
from torchmatrix._base.files import RESULTS_MARKER, bundled, digest, file_digest
from torchmatrix._base.text import read_text, suggestion
from torchmatrix._options.load import LoadedConfig

_MOST_FILES = 200_000
_MOST_BYTES = 4 * 1024**3
_NEVER_COPIED = {".git", ".hg", ".nox", ".tox", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
_PROJECT_SIGNS = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "pytest.ini",
    "conftest.py",
    "test",
    "tests",
    "test_*.py",
    "*_test.py",
)


@dataclass(frozen=True)
class Project:
    root: Path
    files: Sequence[str]
    suites: Sequence[str] = ()  # set for the bundled suites
    added: Mapping[str, Path | bytes] = field(default_factory=dict)  # files of ours that go into the copy

    @functools.cached_property
    def _digests(self) -> dict[str, str]:
        paths = {name: self.root / name for name in self.files}
        try:
            return {name: os.readlink(path) if path.is_symlink() else file_digest(path) for name, path in paths.items()}
        except OSError as error:
            raise UsageError(
                f"{error.filename} cannot be read: {error.strerror}. Mend that, or `exclude` it."
            ) from None

    @property
    def digest(self) -> str:
        return digest(self._digests)

    @property
    def build_digest(self) -> str:
        """Of what a build reads: not the content of documents, or of Python files below the top folder."""
        ignored = re.compile(
            r"(.*/)?(test_[^/]*|conftest)\.py|.*/(?!(setup|_?version|__about__)\.py).*\.py|.*\.(md|rst)"
        )
        return digest({name: "" if ignored.fullmatch(name) else value for name, value in self._digests.items()})


def suite_names() -> list[str]:
    return sorted({path.parent.name for path in bundled("suites").glob("*/test_*.py")})


def looks_like_project(folder: Path) -> bool:
    return any(next(folder.glob(pattern), None) for pattern in _PROJECT_SIGNS)


def bundled_suites(names: Sequence[str]) -> Project:
    for name in names:
        if name not in suite_names():
            raise UsageError(f"there is no suite `{name}`. {suggestion(name, suite_names())}")
    root = bundled("suites")
    return Project(root, sorted(_walk(root, root, [])), sorted(set(names)) or suite_names())


def from_folder(root: Path, config: LoadedConfig) -> Project:
    listed = _from_git(root)
    names = set(_walk(root, root, []) if listed is None else listed)
    for pattern in config.values.include:
        matches = list(root.glob(pattern))
        if not matches:
            raise UsageError(f"`include` names `{pattern}`, which matches nothing in {root}.")
        paths = (path for match in matches for path in (match, *match.rglob("*")) if not path.is_dir())
        names.update(path.relative_to(root).as_posix() for path in paths)
    excluded = GitIgnoreSpec.from_lines(config.values.exclude)
    files = sorted(name for name in _copyable(root, names) if not excluded.match_file(name))
    _check_size(root, files)
    return Project(root, files)


def _is_foreign(folder: Path) -> bool:
    return folder.name in _NEVER_COPIED or any((folder / sign).exists() for sign in ("pyvenv.cfg", RESULTS_MARKER))


def _copyable(root: Path, names: Iterable[str]) -> Iterator[str]:
    @functools.cache
    def is_left_out(folder: Path) -> bool:
        return folder != root and (_is_foreign(folder) or folder.is_symlink() or is_left_out(folder.parent))

    for name in names:
        path = root / name
        if path.name != ".git" and not is_left_out(path.parent) and (path.is_symlink() or path.is_file()):
            yield name


def git(root: Path, *arguments: str) -> str | None:
    with contextlib.suppress(FileNotFoundError):
        done = subprocess.run(["git", "-C", root, *arguments], capture_output=True, check=False)
        if done.returncode == 0:
            return os.fsdecode(done.stdout)
    return None


def _from_git(root: Path) -> list[str] | None:
    """None outside git, and for a folder that its repository ignores."""
    listing = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if not listing:
        return None
    names = []
    for name in filter(None, (entry.rstrip("/") for entry in listing.split("\0"))):
        if (root / name / ".git").exists():  # a submodule, or a repository within this one
            names += [f"{name}/{inner}" for inner in _from_git(root / name) or ()]
        else:
            names.append(name)
    return names


def _walk(root: Path, folder: Path, rules: list[tuple[Path, GitIgnoreSpec]]) -> Iterator[str]:
    if (folder / ".gitignore").is_file():
        rules = [*rules, (folder, GitIgnoreSpec.from_lines(read_text(folder / ".gitignore").splitlines()))]
    for path in folder.iterdir():
        is_folder = path.is_dir() and not path.is_symlink()
        if any(spec.match_file(path.relative_to(base).as_posix() + "/" * is_folder) for base, spec in rules):
            continue
        if not is_folder:
            yield path.relative_to(root).as_posix()
        elif not _is_foreign(path):
            yield from _walk(root, path, rules)


def _check_size(root: Path, files: Sequence[str]) -> None:
    sizes: Counter[str] = Counter()
    for name in files:
        sizes[name.partition("/")[0]] += (root / name).lstat().st_size
    if len(files) > _MOST_FILES or sizes.total() > _MOST_BYTES:
        raise UsageError(
            f"{root} has {len(files):,} files and {sizes.total() / 1024**3:.1f} GiB, and a job takes up to "
            f"{_MOST_FILES:,} files and 4 GiB. `{sizes.most_common(1)[0][0]}` is the largest: add it to `exclude`."
        )
