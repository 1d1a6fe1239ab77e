"""Gathers the lines of pip's requirements files for uv, and refuses those that could not take effect.

Requirements themselves are parsed by `packaging` and by uv. uv could follow `-r` too, but it does not tell which files
it read, and a kept resolution must be dropped when any of them changes. It would also obey an index line while it
resolves, although the packages are later installed from the configured index.
"""

import argparse
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn
from urllib.parse import parse_qs, unquote, urlsplit

from packaging.markers import InvalidMarker, Marker
from packaging.requirements import InvalidRequirement, Requirement

from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import first_line, read_text, without_credentials

# The stack and `index-url` say where these two are.
_USUAL_INDEX_HOSTS = ("pypi.org", "pypi.python.org", "download.pytorch.org")
_COMMENT = re.compile(r"(^|[ \t])#.*", re.MULTILINE)
_FIRST_OPTION = re.compile(r"(^|\s)--?[a-z]")
_REMOTE_URL = re.compile(r"(git\+\w+|https?)://")
_LOCAL_PATH = re.compile(r"[./~]|file:|\{root:uri\}|[\w.-]+/|[^@\s]+\.(whl|zip|tar\.gz|tgz)(\[|;|\s|$)")
_NAME_BEFORE_URL = re.compile(r"[\w.-]+\s*(\[(?P<extras>[^\]]*)\])?\s*@\s*")
_PATH_PARTS = re.compile(r"(?P<path>[^;]*?)(\[(?P<extras>[^\]]*)\])?\s*(;(?P<marker>.*))?")
# How Hatch and PDM write the project's folder.
_ROOT_PLACEHOLDER = re.compile(r"^(\{root:uri\}|file:/*\$\{PROJECT_ROOT\})")


@dataclass(frozen=True)
class Line:
    """A requirement that has a name, with the SHA-256 hashes that its files may have."""

    text: str
    hashes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class LocalLine:
    """A requirement that is a folder, a wheel or a source archive on this machine."""

    path: Path
    extras: Sequence[str] = ()
    is_editable: bool = False
    marker: Marker | None = None


@dataclass
class RequirementLines:
    requirements: list[Line] = field(default_factory=list)
    constraints: list[Line] = field(default_factory=list)
    for_uv: list[str] = field(default_factory=list)  # URLs without a name, and options, which uv gets as they are
    local: list[LocalLine] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)  # those that `-r` and `-c` name
    own_extras: list[str] = field(default_factory=list)  # from `.[test]`, which is the project itself
    allows_prereleases: bool = False
    replaced_indexes: list[str] = field(default_factory=list)  # PyPI and PyTorch's index


def gather(lines: Iterable[str], project_root: Path, origin_name: str = "the project") -> RequirementLines:
    """Sort lines in pip's syntax by their kind, together with those of the files that they name."""
    gatherer = _Gatherer(project_root)
    for line in lines:
        gatherer.add_text(line, _Origin(origin_name, project_root))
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

    def add_text(self, text: str, origin: _Origin) -> None:
        without_comments = _COMMENT.sub("", text) + "\n"
        for line in without_comments.replace("\\\n", "").split("\n"):
            if line.strip():
                self._add_line(line.strip(), origin)

    def _add_line(self, line: str, origin: _Origin) -> None:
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
        self.lines.files.append(path)
        self.add_text(read_text(path), _Origin(str(path), path.parent, is_constraint))

    def _add_index(self, url: str) -> None:
        if urlsplit(url).hostname not in _USUAL_INDEX_HOSTS:
            raise _RefusedError(
                "packages come only from the stack's index and from `index-url`. "
                "Remove the line, and set `index-url` or write the package as `name @ URL`."
            )
        self.lines.replaced_indexes.append(without_credentials(url))

    def _add_editable(self, text: str, origin: _Origin) -> None:
        location = _without_name(text)
        if _REMOTE_URL.match(location):  # nobody edits it in a job, so it is installed like any other
            self._add_requirement(text, [], origin)
        else:
            self._add_local_path(text, is_editable=True)

    def _add_requirement(self, text: str, hashes: Sequence[str], origin: _Origin) -> None:
        if _REMOTE_URL.match(text):
            if origin.is_constraint or hashes:
                raise _RefusedError("a constraint or a hash needs the package's name. Write `name @ URL`.")
            self.lines.for_uv.append(text)
        elif _LOCAL_PATH.match(_without_name(text)):
            if origin.is_constraint or hashes:
                raise _RefusedError(
                    "a local path can be neither a constraint nor checked by a hash. Require it plainly."
                )
            self._add_local_path(text, is_editable=False)
        elif origin.is_constraint:
            self.lines.constraints.append(_named_line(text, hashes))
        else:
            self.lines.requirements.append(_named_line(text, hashes))

    def _add_local_path(self, text: str, *, is_editable: bool) -> None:
        parts = _PATH_PARTS.fullmatch(_without_name(text))
        assert parts is not None
        extras = parts["extras"] or ""
        if name := _NAME_BEFORE_URL.match(text):
            extras = name["extras"] or extras
        extra_names = extras.replace(",", " ").split()
        # As under pip, a relative path starts where the command runs, and not at the file that names it.
        path = (self._project_root / _as_path(parts["path"])).resolve()
        if path == self._project_root.resolve():
            self.lines.own_extras += extra_names
            return
        if not path.exists():
            raise _RefusedError(f"there is nothing at {path}. Such a path starts at the project's folder.")
        if path.is_dir() and not (path / "pyproject.toml").is_file() and not (path / "setup.py").is_file():
            raise _RefusedError(f"{path} has no pyproject.toml or setup.py. Add it to pytest's `pythonpath` instead.")
        if path.suffix in (".txt", ".in"):
            raise _RefusedError("that is a requirements file. Write `-r` before it.")
        self.lines.local.append(LocalLine(path, extra_names, is_editable and path.is_dir(), _marker(parts["marker"])))


def _without_name(text: str) -> str:
    if name := _NAME_BEFORE_URL.match(text):
        return text[name.end() :]
    return text


def _as_path(location: str) -> Path:
    """Return the path in a `file:` URL, or the path that was written."""
    location = _ROOT_PLACEHOLDER.sub("file:.", location)
    if not location.startswith("file:"):
        return Path(os.path.expanduser(location))
    url = urlsplit(location)
    path = unquote(url.path)
    if url.netloc not in ("", "localhost"):  # as in file://./sub
        path = url.netloc + path
    return Path(path, *parse_qs(url.fragment).get("subdirectory", []))


def _marker(text: str | None) -> Marker | None:
    if not text:
        return None
    try:
        return Marker(text)
    except InvalidMarker:
        raise _RefusedError("what follows the semicolon is not a valid marker. Mend it.") from None


def _named_line(text: str, hashes: Sequence[str]) -> Line:
    try:
        Requirement(text)
    except InvalidRequirement as error:
        raise _RefusedError(f"that is not a valid requirement ({first_line(str(error))}). Mend it.") from None
    return Line(text, [_sha256_of(option) for option in hashes])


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
