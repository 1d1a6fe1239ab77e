"""What is known of the sender's environment, and what follows from it."""

import re
from dataclasses import dataclass, field

from packaging.version import Version

from torchmatrix._commands.repro.packages import Packages, wheel_name
from torchmatrix._vendors import VENDORS, is_triton, vendor_for
from torchmatrix._vendors.model import Vendor

# The local tags that the PyTorch index uses.
INDEX_BUILD = re.compile("|".join(vendor.names.index_build for vendor in VENDORS.values() if vendor.names.index_build))
UNSUPPORTED = "unsupported"
_SOURCE_TAG = re.compile(r"git\w*|[0-9a-f]{7,40}|unknown")


@dataclass
class Environment:
    """Whatever the text does not tell is None."""

    format: str  # the kind of text that it was read from
    torch: str
    backend: str = ""  # the flavour of torch
    build: str | None = None  # the tag that the PyTorch index would give it, whoever made the wheel
    os: str | None = None  # linux, wsl2, windows or macos
    processor: str | None = None  # as `uname -m` names it on Linux
    python: str | None = None
    gpus: list[str] | None = None
    driver: str | None = None
    packages: Packages = field(default_factory=Packages)
    other_torches: list[str] = field(default_factory=list)  # the versions that the text also reports

    def fill_in(self, other: "Environment") -> None:
        """Add what another reading of the same environment knows, and this one does not."""
        if other.torch.startswith(f"{self.torch}+"):
            self.torch = other.torch
        self.backend = self.backend or other.backend
        self.build = self.build or other.build
        self.os = self.os or other.os
        self.processor = self.processor or other.processor
        self.python = self.python or other.python
        self.gpus = self.gpus or other.gpus
        self.driver = self.driver or other.driver
        self.packages.versions = other.packages.versions | self.packages.versions
        self.packages.urls = other.packages.urls | self.packages.urls

    @property
    def version(self) -> Version:
        return Version(self.torch)

    @property
    def built_for(self) -> Vendor:
        """The vendor that this torch is built for, whatever the operating system."""
        return vendor_for(self.backend)

    @property
    def vendor(self) -> str:
        """The name of the vendor whose stack matches the sender's machine, or UNSUPPORTED."""
        if self.os in ("windows", "macos"):
            return UNSUPPORTED
        return vendor_for(self.backend, self.os).name

    @property
    def channel(self) -> str:
        """Where torch came from: release, nightly, source, or vendor for a vendor's own build."""
        version = self.version
        if version.local and not INDEX_BUILD.fullmatch(version.local):
            if _SOURCE_TAG.fullmatch(version.local):
                return "source"
            return "vendor"
        if version.pre and version.pre[0] == "a":
            return "source"
        if version.is_devrelease:
            return "nightly"
        return "release"

    @property
    def index(self) -> str | None:
        """The folder of the PyTorch index that has this torch."""
        if self.channel in ("release", "nightly") and self.os != "macos":
            return self.build
        return None

    @property
    def triton_name(self) -> str | None:
        """The triton package that torch brought. A stray plain `triton` often stands beside it."""
        names = [name for name in self.packages.versions if is_triton(name)]
        for name in names:
            if name in self.built_for.names.triton_packages:
                return name
        if "pytorch-triton" in names and self.channel != "release":
            return "pytorch-triton"
        return min(names, key=len, default=None)

    @property
    def triton(self) -> dict[str, str] | None:
        """Triton's name and version, as `--json` prints them."""
        name = self.triton_name
        if name is None:
            return None
        return {"name": name, "version": self.packages.versions[name]}

    @property
    def xformers(self) -> dict[str, str] | None:
        """The version of xformers, or its URL where that is no wheel, as `--json` prints it."""
        url = self.packages.urls.get("xformers", "")
        if url and not wheel_name(url):
            return {"url": url}
        if version := self.packages.versions.get("xformers"):
            return {"version": version}
        return None
