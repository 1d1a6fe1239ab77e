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
    "conda_list": re.compile(
        r"Name +Version +Build|^[\w.-]+[ =]+\d[^\s=]*[ =]+(pypi_0|py\S+_\d+|h[0-9a-f]{7}_\d+)", _FLAGS
    ),
    "pip_freeze": re.compile(r"^torch ?(==|@ )", _FLAGS),
    "uv_pip_list": _UV_FIRST_LINE,
}
FORMAT_NAMES = (*_FORMAT_SIGNS, "pip_list")


def read(lines: Sequence[str]) -> Environment | None:
    """Read the text as a package list. Return None if it is none. The result's `torch` is empty if it lacks torch."""
    text = "\n".join(lines)
    list_format = _format(text)
    listed = packages.read(lines, conda=list_format == "conda_list")
    names = listed.versions.keys() | listed.urls.keys()
    if list_format == "pip_list" and not _HEADING.search(text) and len(names) < 2 and "torch" not in names:
        return None
    return Environment(
        list_format,
        values.torch_version(listed.versions.get("torch", "")),
        build=builds.from_packages(listed),
        python=_python(text, listed),
        packages=listed,
    )


def _format(text: str) -> str:
    for name, sign in _FORMAT_SIGNS.items():
        if sign.search(text):
            return name
    return "pip_list"


def _python(text: str, listed: Packages) -> str | None:
    if first_line := _UV_FIRST_LINE.search(text):
        return values.python_version(first_line["python"])
    return values.python_version(listed.versions.get("python", ""))
