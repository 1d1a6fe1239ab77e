"""Reads an environment from nothing but a list of its packages."""

import re
from collections.abc import Sequence

from torchmatrix._commands.repro import packages
from torchmatrix._commands.repro.packages import Packages
from torchmatrix._commands.repro.paste import builds, values
from torchmatrix._commands.repro.paste.environment import Environment

_FLAGS = re.IGNORECASE | re.MULTILINE
_UV_FIRST_LINE = re.compile(r"Using Python (?P<python>3\.\d+)", _FLAGS)
_HEADING = re.compile(r"^(# *)?(Package|Name) +Version", _FLAGS)
# What shows each format. The first match wins, and a list with none of these is pip's.
_FORMAT_SIGNS = {
    "conda_list": re.compile(r"Name +Version +Build|^\S+ +\d\S* +(pypi_0|py\S+_\d+|h[0-9a-f]{7}_\d+)", _FLAGS),
    "pip_freeze": re.compile(r"^torch ?==", _FLAGS),
    "uv_pip_list": _UV_FIRST_LINE,
}
_WINDOWS_PACKAGES = {"pywin32", "triton-windows"}


def read(lines: Sequence[str]) -> Environment:
    """Read the text as a package list. The result's `torch` is empty if it is none, or lacks torch."""
    text = "\n".join(lines)
    list_format = _format(text)
    listed = packages.read(lines, conda=list_format == "conda_list")
    is_prose = list_format == "pip_list" and not _HEADING.search(text) and len(listed.versions) + len(listed.urls) < 2
    if is_prose:
        return Environment(list_format, torch="")
    environment = Environment(
        list_format,
        _torch(listed),
        build=builds.from_packages(listed),
        python=_python(text, listed),
        packages=listed,
    )
    if _WINDOWS_PACKAGES & listed.versions.keys():
        environment.os = "windows"
    return environment


def _format(text: str) -> str:
    for name, sign in _FORMAT_SIGNS.items():
        if sign.search(text):
            return name
    return "pip_list"


def _torch(listed: Packages) -> str:
    """Return torch's version from its own line, or else from the name of the wheel that it was installed from."""
    if "torch" in listed.versions:
        return values.torch_version(listed.versions["torch"])
    url = listed.urls.get("torch", "").replace("%2B", "+")
    if wheel := re.search(r"/torch-(?P<version>[^-/]+)-[^/]*\.whl", url):
        return values.torch_version(wheel["version"])
    return ""


def _python(text: str, listed: Packages) -> str | None:
    if first_line := _UV_FIRST_LINE.search(text):
        return values.python_version(first_line["python"])
    return values.python_version(listed.versions.get("python", ""))
