"""Gathers the lines of pip's requirements files for uv, and refuses those that could not take effect.

Requirements themselves are parsed by `packaging` and by uv. uv could follow `-r` too, but it does not tell which files
it read, and a kept resolution must be dropped when any of them changes. It would also obey an index line while it
resolves, although the packages are later installed from the configured index.
"""

import argparse
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn
from urllib.parse import urlsplit

from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import read_text, without_credentials

# The stack and `index-url` say where these two are.
_USUAL_INDEX_HOSTS = ("pypi.org", "pypi.python.org", "download.pytorch.org")
_COMMENT = re.compile(r"(^|[ \t])#.*", re.MULTILINE)
_FIRST_OPTION = re.compile(r"(^|\s)--?[a-z]")
_REMOTE_URL = re.compile(r"(git\+\w+|https?)://")
_LOCAL_PATH = re.compile(r"[./~]|file:|[\w.-]+/|[^@\s]+\.(whl|zip|tar\.gz)(\[|;|\s|$)")
_WITH_EXTRAS = re.compile(r"(?P<path>.*?)(\[(?P<extras>.*)\])?")


@dataclass(frozen=True)
class Line:
    """A requirement that has a name, with the SHA-256 hashes that its files may have."""

    text: str
    hashes: list[str] = field(default_factory=list)


@dataclass
class RequirementLines:
    requirements: list[Line] = field(default_factory=list)
    constraints: list[Line] = field(default_factory=list)
    for_uv: list[str] = field(default_factory=list)  # URLs without a name, and options, which uv gets as they are
    own_extras: list[str] = field(default_factory=list)  # from `.[test]`, which is the project itself
    allows_prereleases: bool = False
    replaced_indexes: list[str] = field(default_factory=list)  # PyPI and PyTorch's index


def gather(lines: Iterable[str], project_root: Path) -> RequirementLines:
    """Sort lines in pip's syntax by their kind, together with those of the files that they name."""
    gatherer = _Gatherer(project_root)
    for line in lines:
        gatherer.add_line(line, _Origin("`deps`", project_root))
    return gatherer.lines


class _RefusedError(Exception):
    """A line cannot take effect. The message says why, and what to do."""


class _OptionParser(argparse.ArgumentParser):
    def __init__(self) -> None:
        super().__init__(add_help=False)
        self.add_argument("-r", "--requirement")
        self.add_argument("-c", "--constraint")
        self.add_argument("-e", "--editable")
        self.add_argument(
            "-i", "--index-url", "--extra-index-url", "-f", "--find-links", dest="indexes", action="append", default=[]
        )
        self.add_argument("--hash", dest="hashes", action="append", default=[])
        self.add_argument("--only-binary")
        self.add_argument("--pre", action="store_true")
        self.add_argument("--require-hashes", action="store_true")  # every package from an index is pinned by hash

    def error(self, message: str) -> NoReturn:
        raise _RefusedError(f"its options cannot be applied ({message}). Remove them.")


@dataclass(frozen=True)
class _Origin:
    name: str
    folder: Path  # where a relative `-r` starts
    is_constraint: bool = False


class _Gatherer:
    def __init__(self, project_root: Path) -> None:
        self._project_root = project_root
        self._parser = _OptionParser()
        self._files_read: set[tuple[Path, bool]] = set()
        self.lines = RequirementLines()

    def add_line(self, line: str, origin: _Origin) -> None:
        try:
            self._sort(line, origin)
        except _RefusedError as reason:
            raise UsageError(f"{origin.name} has `{without_credentials(line)}`, and {reason}") from None

    def _sort(self, line: str, origin: _Origin) -> None:
        text, words = _split_off_options(line)
        options = self._parser.parse_args(words)
        if options.requirement:
            self._add_file(options.requirement, origin.folder, is_constraint=False)
        if options.constraint:
            self._add_file(options.constraint, origin.folder, is_constraint=True)
        for url in options.indexes:
            self._add_index(url)
        if options.only_binary:
            self.lines.for_uv.append(f"--only-binary {options.only_binary}")
        if options.pre:
            self.lines.allows_prereleases = True
        if options.editable:
            self._add_editable(options.editable, origin)
        if text:
            self._add_requirement(text, options.hashes, origin)

    def _add_file(self, name: str, folder: Path, *, is_constraint: bool) -> None:
        if "://" in name:
            raise _RefusedError("a change in a file on a server would go unnoticed. Keep a copy in the project.")
        path = (folder / name).resolve()
        if not path.is_file():
            raise _RefusedError(f"there is no file {path}. Check the path.")
        if (path, is_constraint) in self._files_read:
            return
        self._files_read.add((path, is_constraint))

        origin = _Origin(str(path), path.parent, is_constraint)
        text = _COMMENT.sub("", read_text(path)) + "\n"
        for line in text.replace("\\\n", "").split("\n"):
            if line.strip():
                self.add_line(line.strip(), origin)

    def _add_index(self, url: str) -> None:
        if urlsplit(url).hostname not in _USUAL_INDEX_HOSTS:
            raise _RefusedError(
                "packages come only from the stack's index and from `index-url`. "
                "Remove the line, and set `index-url` or write the package as `name @ URL`."
            )
        self.lines.replaced_indexes.append(without_credentials(url))

    def _add_editable(self, text: str, origin: _Origin) -> None:
        if "://" in text:  # nobody edits it in a job, so it is installed like any other
            self._add_requirement(text, [], origin)
        else:
            self._add_local_path(text)

    def _add_requirement(self, text: str, hashes: Sequence[str], origin: _Origin) -> None:
        is_url = _REMOTE_URL.match(text)
        if not is_url and not _LOCAL_PATH.match(text):
            line = Line(text, [_sha256_of(option) for option in hashes])
            if origin.is_constraint:
                self.lines.constraints.append(line)
            else:
                self.lines.requirements.append(line)
        elif origin.is_constraint or hashes:
            raise _RefusedError("a constraint or a hash needs the package's name. Write `name @ URL`.")
        elif is_url:
            self.lines.for_uv.append(text)
        else:
            self._add_local_path(text)

    def _add_local_path(self, text: str) -> None:
        match = _WITH_EXTRAS.fullmatch(text)
        assert match is not None
        if (self._project_root / match["path"]).resolve() != self._project_root.resolve():
            raise _RefusedError(
                "an environment is built without the project's files, so it cannot install a local path. "
                "Name the package by a URL, or remove the line and add its folder to pytest's `pythonpath`."
            )
        self.lines.own_extras += (match["extras"] or "").replace(",", " ").split()


def _split_off_options(line: str) -> tuple[str, list[str]]:
    """Split a line as pip does: at the first word that starts with a dash."""
    first_option = _FIRST_OPTION.search(line)
    if first_option is None:
        return line, []
    try:
        words = shlex.split(line[first_option.start() :])
    except ValueError:
        raise _RefusedError("a quotation mark in it is not closed. Mend the line.") from None
    return line[: first_option.start()].strip(), words


def _sha256_of(option: str) -> str:
    algorithm, _, value = option.partition(":")
    if algorithm != "sha256":
        raise _RefusedError("only sha256 hashes are checked. Write it with `pip hash`.")
    return value
