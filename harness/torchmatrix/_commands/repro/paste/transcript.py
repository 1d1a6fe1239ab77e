"""Reads what a terminal showed of the installed packages: `pip install`, `pip show` and `torch.__version__`."""

import re
from collections.abc import Sequence

from torchmatrix._commands.repro import packages
from torchmatrix._commands.repro.paste import builds, values
from torchmatrix._commands.repro.paste.environment import Environment

_FLAGS = re.IGNORECASE | re.MULTILINE
_INSTALLED = re.compile(r"^Successfully installed (.*)", _FLAGS)
# Each of these has a package's name and its version.
_STATEMENTS = (
    re.compile(r"\b(torch)\.__version__\)*[\"']?\n'?(\d+\.\d[\w.+]*)'?$", _FLAGS),
    re.compile(r"^Name: (\S+)\nVersion: (\S+)$", _FLAGS),
    re.compile(r"^Requirement already satisfied: ([\w.-]++).* \((\d\S*)\)$", _FLAGS),
)


def read(lines: Sequence[str]) -> Environment | None:
    """Take the last version that the text gives each package. Return None if it gives none of torch."""
    statements = sorted(_statements("\n".join(lines)), reverse=True)
    listed = packages.read(pin for _position, pin in statements)
    torch = values.torch_version(listed.versions.get("torch", ""))
    if not torch:
        return None
    return Environment("transcript", torch, build=builds.from_packages(listed), packages=listed)


def _statements(text: str) -> list[tuple[int, str]]:
    """List each version that the text states as a pin, with its position."""
    statements = []
    for pattern in _STATEMENTS:
        for match in pattern.finditer(text):
            statements.append((match.start(), f"{match[1]}=={match[2]}"))
    for match in _INSTALLED.finditer(text):
        for word in match[1].split():
            name, _, version = word.rpartition("-")
            statements.append((match.start(), f"{name}=={version}"))
    return statements
