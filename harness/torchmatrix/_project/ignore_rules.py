"""Decides which files a project ignores: by asking git, or else by reading .gitignore files as git does."""

import contextlib
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from torchmatrix._base.text import read_text
from torchmatrix._project.git import run_git

_END_MARK = "\0"
_TRAILING_SPACES = re.compile(r"(?<!\\) +$")


class IgnoreRules:
    """Rules that ignore nothing."""

    def within(self, folder: Path) -> "IgnoreRules":
        """Return the rules for what is in a folder, which may have rules of its own."""
        return self

    def ignores(self, path: Path, *, is_folder: bool) -> bool:
        """Tell whether a path is ignored, given that its folder is not."""
        return False


def rules_for(folder: Path) -> IgnoreRules:
    """Return git's rules, unless the folder is outside git or its repository ignores all of it."""
    listing = run_git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    if listing:
        return _GitRules(folder, listing.rstrip("\0").split("\0"))
    return _GitignoreFiles()


class _GitRules(IgnoreRules):
    def __init__(self, root: Path, listed_names: Sequence[str]) -> None:
        self._root = root
        self._listed: set[str] = set()  # the files, and the folders that hold them
        for listed_name in listed_names:
            name = _composed(listed_name.rstrip("/"))
            while name and name not in self._listed:
                self._listed.add(name)
                name = os.path.dirname(name)

    def within(self, folder: Path) -> IgnoreRules:
        if folder != self._root and (folder / ".git").exists():  # a submodule, or a repository within this one
            return rules_for(folder).within(folder)
        return self

    def ignores(self, path: Path, *, is_folder: bool) -> bool:
        name = path.relative_to(self._root).as_posix()
        if _composed(name) in self._listed:
            return False
        if not is_folder:
            return True
        # git lists no folders, so this one may only be empty.
        return bool(run_git(self._root, "check-ignore", "--no-index", f"./{name}"))


def _composed(name: str) -> str:
    """Spell accents in one way. On macOS, git and the file system may spell them differently."""
    return unicodedata.normalize("NFC", name)


class _GitignoreFiles(IgnoreRules):
    def __init__(self, rules: Sequence["_Rule"] = ()) -> None:
        self._rules = rules

    def within(self, folder: Path) -> IgnoreRules:
        if not (folder / ".gitignore").is_file():
            return self
        rules = list(self._rules)
        for line in read_text(folder / ".gitignore").split("\n"):
            if line.strip() and not line.startswith("#"):
                with contextlib.suppress(ValueError, re.error):  # in git too, a malformed line matches nothing
                    rules.append(_Rule(folder, line))
        return _GitignoreFiles(rules)

    def ignores(self, path: Path, *, is_folder: bool) -> bool:
        # The last line of the deepest file wins.
        for rule in reversed(self._rules):
            if rule.matches(path, is_folder=is_folder):
                return not rule.is_negated
        return False


class _Rule:
    """One line of a .gitignore file.

    pathspec takes a pattern that matches a folder to match all that is in it, so `!data` would bring back an ignored
    `data/big.pt`, which git does not. So both the pattern and the path get an end mark, which no folder has.
    """

    def __init__(self, folder: Path, line: str) -> None:
        pattern = _TRAILING_SPACES.sub("", line)
        self._prefix = os.path.join(folder, "")
        self._only_folders = pattern.endswith("/")
        self.is_negated = pattern.startswith("!")

        pattern = pattern.removesuffix("/")
        if pattern.endswith("/**"):
            pattern += "/*"
        (self._pattern,) = GitIgnoreSpec.from_lines([pattern + _END_MARK]).patterns

    def matches(self, path: Path, *, is_folder: bool) -> bool:
        if self._only_folders and not is_folder:
            return False
        name = str(path).removeprefix(self._prefix)
        return self._pattern.match_file(name + _END_MARK) is not None
