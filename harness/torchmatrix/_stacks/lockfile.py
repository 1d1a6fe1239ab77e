"""The lock format: a pip requirements file with hashes, a header, and sections that say where wheels come from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from torchmatrix._base.errors import BuildError, UsageError
from torchmatrix._base.files import digest
from torchmatrix._base.text import read_text
from torchmatrix._stacks.model import PYPI
from torchmatrix._vendors import CPU, VENDORS, is_triton, vendor_of_build
from torchmatrix._vendors.model import Vendor

FORMAT = 1
# In the order of installation. "torch" and "tools" come from PyPI, and "vendor" from the stack's index.
SECTIONS = ("torch", "vendor", "tools")
HASH = re.compile(r"--hash=sha256:(\w+)")
_TITLE = re.compile(r"^\s*# torchmatrix lock, format (?P<format>\d{1,9})", re.MULTILINE)
_HEADER_LINE = re.compile(r"# (?P<key>[a-z-]+): (?P<value>.*)")
_PIN = re.compile(
    r"(?P<name>[A-Za-z0-9][\w.-]*)==(?P<version>[A-Za-z0-9][\w.!+]*)(\s+--hash=sha256:[0-9a-f]{64})+", re.ASCII
)


@dataclass(frozen=True)
class Pin:
    name: str
    version: str
    hashes: Sequence[str] = ()
    section: str = "tools"
    url: str = ""

    def __str__(self) -> str:
        requirement = f"{self.name}=={self.version}"
        if self.url:
            requirement = f"{self.name} @ {self.url}"
        options = [f"--hash=sha256:{value}" for value in self.hashes]
        return " \\\n    ".join([requirement, *options])


@dataclass(frozen=True)
class Lock:
    pins: Sequence[Pin]
    header: Mapping[str, str] = field(default_factory=dict)

    @property
    def versions(self) -> dict[str, str]:
        return {pin.name: pin.version for pin in self.pins}

    @property
    def index(self) -> str:
        """The index that serves the vendor section."""
        return self.header.get("index", PYPI)

    @property
    def digest(self) -> str:
        """Identifies the wheels. The header, the sections and the order do not count."""
        return digest(sorted(str(pin) for pin in self.pins))

    def section(self, name: str) -> str:
        """Return one section's pins as a requirements file."""
        return "".join(f"{pin}\n" for pin in self.pins if pin.section == name)

    def render(self) -> str:
        """Return the text of the lock's file."""
        text = f"# torchmatrix lock, format {FORMAT}\n"
        for key, value in self.header.items():
            for line in value.splitlines():
                text += f"# {key}: {line}\n"
        for name in SECTIONS:
            if pins := self.section(name):
                text += f"\n# section: {name}\n{pins}"
        return text


def read(path: Path) -> Lock:
    return parse(read_text(path), path)


def parse(text: str, where: object) -> Lock:
    """Read a lock's text. Accept only names, versions and hashes, because someone else may have sent it."""
    _check_format(text, where)
    header_lines: dict[str, list[str]] = {}
    pins: dict[str, Pin] = {}
    section = "tools"
    for line in _logical_lines(text):
        comment = _HEADER_LINE.fullmatch(line)
        if comment and comment["key"] == "section":
            section = comment["value"]
            if section not in SECTIONS:
                raise UsageError(
                    f"{where} has the unknown section `{section}`. Write it again with `torchmatrix lock`."
                )
        elif comment:
            header_lines.setdefault(comment["key"], []).append(comment["value"])
        elif line and not line.startswith("#"):
            pin = _parse_pin(line, section, where)
            if pin.name in pins:
                raise UsageError(f"{where} pins {pin.name} twice. Keep one.")
            pins[pin.name] = pin
    header = {key: "\n".join(lines) for key, lines in header_lines.items()}
    return Lock(list(pins.values()), header)


def _check_format(text: str, where: object) -> None:
    title = _TITLE.search(text)
    if not title:
        raise UsageError(f"{where} is not a torchmatrix lock. Write one with `torchmatrix lock`.")
    if int(title["format"]) > FORMAT:
        raise UsageError(
            f"{where} has lock format {title['format']}, and this release reads {FORMAT}. Upgrade torchmatrix."
        )


def _logical_lines(text: str) -> list[str]:
    """Split a text into lines, joining each one that ends in a backslash to the next."""
    joined = re.sub(r"\\[ \t]*\n", " ", text)
    return [line.strip() for line in joined.splitlines()]


def _parse_pin(line: str, section: str, where: object) -> Pin:
    complaint = f"{where}: `{line[:80]}` is not `name==version` with hashes. Write it with `torchmatrix lock`."
    match = _PIN.fullmatch(line)
    if not match:
        raise UsageError(complaint)
    try:
        version = Version(match["version"])
    except InvalidVersion:
        raise UsageError(complaint) from None
    return Pin(canonicalize_name(match["name"]), str(version), HASH.findall(line), section)


def check_flavour(lock: Lock, backend: str, release: str) -> None:
    """Raise BuildError unless a lock has the torch that was asked for. Resolvers fall back to another silently."""
    torch = lock.versions.get("torch")
    if torch is None or Version(torch).public != release:
        raise BuildError(f"the lock has torch {torch or 'nowhere'}, not {release}. Check the index.")
    flavour = _vendor_of_torch(lock).flavour
    if backend and flavour != backend:
        raise BuildError(
            f"torch {torch} is a {flavour} build, and this stack needs {backend}. "
            "Check the stack's `index`, and `torch-index-url`."
        )
    tritons = [name for name in lock.versions if is_triton(name)]
    if len(tritons) > 1 or (backend and not tritons):
        raise BuildError(
            f"a lock needs exactly one triton, because they overwrite each other, and this one has "
            f"{' and '.join(tritons) or 'none'}. Check the stack's `packages`."
        )


def _vendor_of_torch(lock: Lock) -> Vendor:
    """Tell whom a lock's torch is built for, by its tag or else by the libraries that came with it."""
    tag = Version(lock.versions["torch"]).local or ""
    if tagged_for := vendor_of_build(tag):
        return tagged_for
    for vendor in VENDORS.values():
        pattern = vendor.names.untagged_build_packages
        if pattern and any(re.match(pattern, name) for name in lock.versions):
            return vendor
    return CPU
