"""Reads single values, such as a version or a GPU's name, as people and tools write them."""

import re

from torchmatrix._commands.repro.packages import version_or_none
from torchmatrix._vendors import VENDORS

_LONGEST_GPU_NAME = 200
# The first match wins. Any other name is a Linux distribution's.
_SYSTEM_SIGNS = {"wsl2": "microsoft-standard|wsl2", "windows": "windows", "macos": "mac ?os|darwin", "linux": r"\w"}


def torch_version(text: str) -> str:
    """Return the version that a text starts with if it has all three numbers, and otherwise ""."""
    word = text.partition(" ")[0].lower()
    version = version_or_none(word)
    if version and len(version.release) >= 3:
        return word
    return ""


def python_version(text: str) -> str | None:
    """Return the first two numbers of the Python version that a text starts with."""
    if match := re.match(r"3\.\d{1,2}(?=[.\s]|$)", text):
        return match[0]
    return None


def operating_system(text: str) -> str | None:
    for name, sign in _SYSTEM_SIGNS.items():
        if re.search(sign, text, re.IGNORECASE):
            return name
    return None


def gpu_name(text: str) -> str:
    """Drop what follows a GPU's name, such as its architecture or the next heading."""
    ends = ["====="]
    for vendor in VENDORS.values():
        ends += vendor.names.paste.gpu_name_ends
    name = re.sub(f" *(?:{'|'.join(ends)}).*", "", text)
    return name[:_LONGEST_GPU_NAME]


def is_empty(value: str) -> bool:
    """Tell whether a report's value says that there is nothing to report."""
    empty_values = ["", "n/a", "none", "could not collect"]
    for vendor in VENDORS.values():
        empty_values += vendor.names.paste.empty_values
    return value.lower() in empty_values
