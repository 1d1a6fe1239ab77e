"""Reads package lists: pip freeze, pip list, uv pip list, conda's list and export, and excerpts of them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from urllib.parse import unquote

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

_NAME = r"(?P<name>[A-Za-z0-9](?:[A-Za-z0-9._-]{0,98}[A-Za-z0-9])?)"
_BY_URL = re.compile(rf"{_NAME} @ (?P<url>\S+).*")
_EDITABLE = re.compile(rf"-e (?P<url>\S+)#egg={_NAME}\b.*")
_PINNED = re.compile(rf"{_NAME}(?:\[[\w,-]*\])? ?===? ?(?P<version>[^\s;,]+)(?:\s.*)?")
_CONDA_EXPORT = re.compile(rf"{_NAME}=(?P<version>\d[^\s=]*)=(?P<third_column>\S+)")
_TABLE_ROW = re.compile(rf"{_NAME} +(?P<version>\d\S*)(?: +(?P<third_column>\S+))?(?: +\S+)?")
# pip's third column is a path or a build number. Any other third word shows the line to be prose.
_PIP_THIRD_COLUMN = re.compile(r"/|\w:\\|\d")
_CONDA_NAMES = {"pytorch": "torch", "torchtriton": "triton"}
_LONGEST_VERSION = 100


@dataclass
class Packages:
    """A list of packages, each by its canonical name."""

    versions: dict[str, str] = field(default_factory=dict)
    urls: dict[str, str] = field(default_factory=dict)
    conda_builds: dict[str, str] = field(default_factory=dict)  # of packages that conda installed, not pip


def version_or_none(text: str) -> Version | None:
    if len(text) > _LONGEST_VERSION:
        return None
    try:
        return Version(text)
    except InvalidVersion:
        return None


def read(lines: Iterable[str], *, conda: bool = False) -> Packages:
    """Read the lines that name a package, and pass over the rest. The first mention of a package wins."""
    packages = Packages()
    for line in lines:
        if match := _BY_URL.fullmatch(line) or _EDITABLE.fullmatch(line):
            _add_url(packages, canonicalize_name(match["name"]), match["url"])
        elif match := _PINNED.fullmatch(line) or _TABLE_ROW.fullmatch(line):
            _add_version(packages, match, conda)
        elif match := _CONDA_EXPORT.fullmatch(line):
            _add_version(packages, match, conda=True)
    return packages


def wheel_name(url: str) -> str:
    """Return the file name of the wheel that a URL points at, or "" if it points at something else."""
    file_name = re.split(r"[/\\]", unquote(re.split("[#?]", url)[0]))[-1]
    if file_name.endswith(".whl") and file_name.count("-") >= 4:
        return file_name
    return ""


def _add_url(packages: Packages, name: str, url: str) -> None:
    """Add a package's URL, and its version too if that is a wheel's."""
    if name in packages.urls:
        return
    packages.urls[name] = url
    if wheel := wheel_name(url):
        version = wheel.split("-")[1].lower()
        if version_or_none(version):
            packages.versions.setdefault(name, version)


def _add_version(packages: Packages, match: re.Match[str], conda: bool) -> None:
    name: str = canonicalize_name(match["name"])
    third_column = match.groupdict().get("third_column")
    if conda:
        name = _CONDA_NAMES.get(name, name)
    elif third_column and not _PIP_THIRD_COLUMN.match(third_column):
        return
    if name in packages.versions or version_or_none(match["version"]) is None:
        return
    packages.versions[name] = match["version"].lower()
    if conda and third_column and "pypi" not in third_column:
        packages.conda_builds[name] = third_column
