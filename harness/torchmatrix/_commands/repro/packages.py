"""Reads package lists: pip freeze, pip list, uv pip list, conda list, and collect_env's excerpts of them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

_NAME = r"[A-Za-z0-9](?:[A-Za-z0-9._-]{0,98}[A-Za-z0-9])?"
_PINNED = re.compile(rf"({_NAME})(?:\[[\w,-]*\])? ?===? ?([^\s;,]+)(?:\s.*)?")
_BY_URL = re.compile(rf"({_NAME}) @ (\S+).*|-e (\S+)#egg=({_NAME})\b.*")
_ROW = re.compile(rf"({_NAME}) +(\d\S*)(?: +(\S+))?(?: +(\S+))?")
_CONDA_NAMES = {"pytorch": "torch", "torchtriton": "triton"}


@dataclass
class Packages:
    versions: dict[str, str] = field(default_factory=dict)
    urls: dict[str, str] = field(default_factory=dict)
    conda_builds: dict[str, str] = field(default_factory=dict)  # of packages that conda installed, not pip


def version_or_none(text: str) -> Version | None:
    try:
        return Version(text) if len(text) <= 100 else None
    except InvalidVersion:
        return None


def read(lines: Iterable[str], *, conda: bool = False) -> Packages:
    """The first mention of a package wins."""
    found = Packages()
    for line in lines:
        if by_url := _BY_URL.fullmatch(line):
            found.urls.setdefault(canonicalize_name(by_url[1] or by_url[4]), by_url[2] or by_url[3])
        elif (match := _PINNED.fullmatch(line) or _ROW.fullmatch(line)) and version_or_none(match[2]):
            name: str = canonicalize_name(match[1])
            build = (match[3] or "") if match.re is _ROW else ""
            if build and not conda and not re.match(r"/|\w:\\|\d", build):
                continue  # prose; pip's third column is a path or a build number
            name = _CONDA_NAMES.get(name, name) if conda else name
            if name not in found.versions:
                found.versions[name] = match[2].lower()
                if conda and build and "pypi" not in build:
                    found.conda_builds[name] = build
    return found
