"""The lock format: a pip requirements file with hashes, a header, and sections that say where wheels come from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from torchmatrix._base.errors import BuildError, UsageError
from torchmatrix._base.files import digest
from torchmatrix._protocol.job import TRITON_PROVIDER
from torchmatrix._stacks.model import backend_of

FORMAT = 1
# In the order of installation. "torch" and "tools" come from PyPI, and "vendor" from the stack's index.
SECTIONS = ("torch", "vendor", "tools")
_PIN = re.compile(r"([A-Za-z0-9][\w.-]*)==([A-Za-z0-9][\w.!+]*)((?:\s+--hash=sha256:[0-9a-f]{64})*)", re.ASCII)
# torch, triton and the libraries that torch was built against.
_PART_OF_TORCH = re.compile(
    r"torch|(pytorch-)?triton(-.*)?|nvidia-.*(?<!-ml-py)|cuda-toolkit|rocm(-sdk-.*)?|amd-torch-.*|intel-.*"
    r"|(one)?mkl(-.*)?|oneccl.*|dpcpp-.*|impi-rt|tbb|tcmlib|umf|xformers|mslk"
)


def is_fixed(name: str) -> bool:
    """Whether a project must take this package as the stack has it."""
    return _PART_OF_TORCH.fullmatch(name) is not None


@dataclass(frozen=True)
class Pin:
    name: str
    version: str
    hashes: Sequence[str] = ()
    section: str = "tools"
    url: str = ""

    def __str__(self) -> str:
        head = f"{self.name} @ {self.url}" if self.url else f"{self.name}=={self.version}"
        return " \\\n    ".join([head, *(f"--hash=sha256:{value}" for value in self.hashes)])


@dataclass(frozen=True)
class Lock:
    pins: Sequence[Pin]
    header: Mapping[str, str] = field(default_factory=dict)

    @property
    def versions(self) -> dict[str, str]:
        return {pin.name: pin.version for pin in self.pins}

    @property
    def index(self) -> str:
        return self.header.get("index", "pypi")

    @property
    def digest(self) -> str:
        return digest(sorted(map(str, self.pins)))

    def section(self, name: str) -> str:
        return "".join(f"{pin}\n" for pin in self.pins if pin.section == name)

    def render(self) -> str:
        lines = [f"# torchmatrix lock, format {FORMAT}\n"]
        lines += [f"# {key}: {line}\n" for key, value in self.header.items() for line in value.splitlines()]
        lines += [f"\n# section: {name}\n{text}" for name in SECTIONS if (text := self.section(name))]
        return "".join(lines)


def parse(text: str, where: object) -> Lock:
    """Accepts only names, versions and hashes: a lock may have been sent by someone else."""
    stated = re.search(r"^\s*# torchmatrix lock, format (\d{1,9})", text, re.MULTILINE)
    if not stated:
        raise UsageError(f"{where} is not a torchmatrix lock. Write one with `torchmatrix lock`.")
    if int(stated[1]) > FORMAT:
        raise UsageError(f"{where} has lock format {stated[1]}, and this release reads {FORMAT}. Upgrade torchmatrix.")
    header: dict[str, str] = {}
    pins: dict[str, Pin] = {}
    section = "tools"
    for line in map(str.strip, re.sub(r"\\[ \t]*\n", " ", text).splitlines()):
        if comment := re.fullmatch(r"# ([a-z-]+): (.*)", line):
            key, value = comment.groups()
            if key != "section":
                header[key] = f"{header[key]}\n{value}" if key in header else value
            elif (section := value) not in SECTIONS:
                raise UsageError(f"{where} has the unknown section `{value}`. Write it again with `torchmatrix lock`.")
        elif line and not line.startswith("#"):
            pin = _parse_pin(line, section, where)
            if pins.setdefault(pin.name, pin) is not pin:
                raise UsageError(f"{where} pins {pin.name} twice. Keep one.")
    return Lock(list(pins.values()), header)


def _parse_pin(line: str, section: str, where: object) -> Pin:
    match = _PIN.fullmatch(line)
    try:
        if match and match[3]:
            return Pin(canonicalize_name(match[1]), str(Version(match[2])), re.findall(r":(\w+)", match[3]), section)
    except InvalidVersion:
        pass
    raise UsageError(f"{where}: `{line[:80]}` is not `name==version` with hashes. Write it with `torchmatrix lock`.")


def check_flavour(lock: Lock, backend: str, release: str) -> None:
    """Resolvers fall back to another torch without a word, so every lock is checked."""
    versions = lock.versions
    if "torch" not in versions or Version(versions["torch"]).public != release:
        raise BuildError(f"the lock has torch {versions.get('torch', 'nowhere')}, not {release}. Check the index.")
    with_nvidia = any(name.startswith("nvidia-") for name in versions)
    found = backend_of(Version(versions["torch"]).local or "") or ("cuda" if with_nvidia else "cpu")
    if backend and found != backend:
        raise BuildError(
            f"torch {versions['torch']} is a {found} build, and this stack needs {backend}. "
            "Check the stack's `index`, and `torch-index-url`."
        )
    tritons = [name for name in versions if TRITON_PROVIDER.fullmatch(name)]
    if len(tritons) > 1 or (backend and not tritons):
        raise BuildError(
            f"a lock needs exactly one triton, because they overwrite each other, and this one has "
            f"{' and '.join(tritons) or 'none'}. Check the stack's `packages`."
        )
