import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.version import Version

from torchmatrix._options.model import GitSource, Settings
from torchmatrix._vendors.model import Vendor, Wheel

PYPI = "pypi"
_TOOLS = ("numpy", "pytest", "pytest-xdist", "setuptools")


@dataclass(frozen=True)
class Stack:
    name: str
    vendor: Vendor
    torch: str  # with no local tag
    build: str
    index: str  # PYPI, a folder of the PyTorch index, or a URL
    python: str
    other_pythons: Sequence[str]  # those that the lock also fits
    base_image: str
    packages: Sequence[str] = ()
    no_xformers: str = ""  # why the stack has none
    library_path: Sequence[str] = ()
    lock_file: Path | None = None
    image: str = ""
    sources: Sequence[GitSource] = ()
    release_was_chosen: bool = False
    settings: Settings = field(default_factory=Settings)
    build_args: Mapping[str, str] = field(default_factory=dict)

    @property
    def wheel(self) -> Wheel:
        return Wheel() if self.image else Wheel(self.build, self.torch)

    @property
    def is_nightly(self) -> bool:
        return Version(self.torch).is_devrelease

    @property
    def requirements(self) -> list[str]:
        on_pytorch_index = self.index != PYPI and "://" not in self.index
        return [f"torch=={self.torch}{f'+{self.build}' if on_pytorch_index else ''}", *self.packages, *_TOOLS]


def backend_of(build: str) -> str:
    """The flavour that an index folder or a local version tag stands for; empty if it names none."""
    match = re.match(r"cu(?=\d)|rocm|xpu|cpu", build)
    return {"cu": "cuda"}.get(match[0], match[0]) if match else ""
