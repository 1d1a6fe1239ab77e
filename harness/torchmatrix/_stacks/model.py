"""A stack: a vendor, a Python, a base image and pinned wheels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from torchmatrix._options.model import GitSource, Options
from torchmatrix._stacks.reference import Reference, spell_values
from torchmatrix._stacks.target import SHIPPED_PLATFORM
from torchmatrix._vendors.model import Vendor, Wheel

PYPI = "pypi"
_TOOLS = ("numpy", "pytest", "pytest-xdist", "setuptools")


def is_url(index: str) -> bool:
    return "://" in index


def is_pytorch_folder(index: str) -> bool:
    """Tell whether a stack's `index` names a folder of the PyTorch index, and not PyPI or a URL."""
    return index != PYPI and not is_url(index)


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
    settings: Options = field(default_factory=Options)
    build_args: Mapping[str, str] = field(default_factory=dict)
    typed_release: str | None = None
    axes: Mapping[str, str] = field(default_factory=dict)  # its value on each axis that applies
    usual_build: str = ""  # the one that this release gets where none is named
    common_python: str = ""  # the oldest of the shipped stacks; empty if the user chose this stack's Python
    shipped_packages: Sequence[str] = ()  # those of `packages` that stacks.toml added

    def on(self, platform: str) -> "Stack":
        """Return the stack as it is built on a platform. The shipped `packages` have wheels for only one."""
        if platform == SHIPPED_PLATFORM or not self.shipped_packages:
            return self
        packages = [text for text in self.packages if text not in self.shipped_packages]
        no_xformers = self.no_xformers or f"no xformers wheel is pinned for {platform}"
        return replace(self, packages=packages, shipped_packages=(), no_xformers=no_xformers)

    @property
    def dependency_axes(self) -> str:
        """The axis values that ask for packages. Stacks with the same ones get the same versions where they can."""
        return spell_values(self.axes_that_set("deps", "extras", "groups", "packages"))

    @property
    def reference(self) -> Reference:
        """What gives this stack again, with its axis values."""
        return Reference(self.name, self.typed_release, self.axes)

    def axes_that_set(self, *keys: str) -> dict[str, str]:
        """Return those of its axis values that set one of these keys."""
        values = {}
        for axis, value in self.axes.items():
            if set(keys).intersection(self.settings.axis[axis][value].changed_keys()):
                values[axis] = value
        return values

    @property
    def wheel(self) -> Wheel:
        """The torch build to check the hardware against. That of a ready image is unknown."""
        if self.image:
            return Wheel()
        return Wheel(self.build, self.torch)

    @property
    def is_nightly(self) -> bool:
        return Version(self.torch).is_devrelease

    @property
    def requirements_beside_torch(self) -> list[str]:
        return [*self.packages, *_TOOLS]

    @property
    def requirements(self) -> list[str]:
        """What the stack's lock is resolved from."""
        torch = f"torch=={self.torch}"
        if is_pytorch_folder(self.index):
            torch += f"+{self.build}"
        return [torch, *self.requirements_beside_torch]
