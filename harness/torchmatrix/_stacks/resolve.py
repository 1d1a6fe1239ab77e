"""Resolves a stack into a lock."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchmatrix._base.errors import BuildError
from torchmatrix._base.processes import Log, discard
from torchmatrix._base.text import without_credentials
from torchmatrix._stacks.compiling import NO_PYTHON_DOWNLOAD, SDIST_VARIABLES, WHEELS_ONLY, compile_pins
from torchmatrix._stacks.lockfile import Lock, Pin, check_flavour
from torchmatrix._stacks.model import PYPI, Stack, is_pytorch_folder
from torchmatrix._stacks.sources import Sources
from torchmatrix._stacks.target import Target
from torchmatrix._vendors import is_part_of_torch

__all__ = ["SDIST_VARIABLES", "WHEELS_ONLY", "Target", "in_sections", "inputs", "resolve"]

# What torch and the test tools require on every stack. A vendor's index has copies of these, often old ones.
_ALWAYS_FROM_PYPI = {
    *("filelock", "fsspec", "jinja2", "markupsafe", "mpmath", "networkx", "sympy", "typing-extensions"),
    *("numpy", "packaging", "pillow", "pygments", "setuptools"),
}


def resolve(
    stack: Stack, target: Target, sources: Sources, log: Log, preferred: Mapping[str, str] | None = None
) -> Lock:
    """Resolve a stack's lock, keeping the `preferred` versions where they fit."""
    stack = stack.on(target.platform)
    preferred = preferred or _versions_for_common_python(stack, target, sources)
    pins = _Resolver(stack, target, sources, log, preferred).pins()
    lock = Lock(in_sections(pins, stack), {**inputs(stack, target), "origin": "Resolved by uv."})
    check_flavour(lock, stack.vendor.backend, stack.torch)
    return lock


def _versions_for_common_python(stack: Stack, target: Target, sources: Sources) -> dict[str, str]:
    """Return what the stack would get on the Python of the other stacks, so that its own newer one changes nothing."""
    if stack.common_python in ("", target.python):
        return {}
    with contextlib.suppress(BuildError):  # this torch may have no wheel for that Python
        pins = _Resolver(stack, replace(target, python=stack.common_python), sources, discard, {}).pins()
        return {pin.name: pin.version for pin in pins if pin.version and not is_part_of_torch(pin.name)}
    return {}


@dataclass(frozen=True)
class _Resolver:
    stack: Stack
    target: Target
    sources: Sources
    log: Log
    preferred: Mapping[str, str]

    def pins(self) -> list[Pin]:
        """Pin the stack's requirements. Take from its index only what is the vendor's own, and the rest from PyPI."""
        if self.stack.index == PYPI:
            return self._compile()
        pins = self._compile_with_vendor_first()
        served = [pin for pin in pins if pin.section == "vendor"]
        uncommon = [pin for pin in served if pin.name not in _ALWAYS_FROM_PYPI]
        vendors_own = [pin for pin in uncommon if self._is_vendors_own(pin)]
        if vendors_own != uncommon:
            with contextlib.suppress(BuildError):  # PyPI may lack one of them
                return self._compile(from_vendor=vendors_own)
        if uncommon != served:
            return self._compile(from_vendor=uncommon)
        return pins

    def _is_vendors_own(self, pin: Pin) -> bool:
        """Tell a package that was built for this index from a copy of one on PyPI."""
        if not is_pytorch_folder(self.stack.index):  # a name on someone's own index may mean something else on PyPI
            return True
        return "+" in pin.version or is_part_of_torch(pin.name)

    def _compile_with_vendor_first(self) -> list[Pin]:
        options = []
        if is_pytorch_folder(self.stack.index):  # its copy of a package must not hide the versions that PyPI has
            options = ["--index-strategy", "unsafe-first-match"]
        return self._compile(first_index=self.sources.url_of(self.stack.index), options=options)

    def _compile(
        self, *, first_index: str = "", from_vendor: Sequence[Pin] = (), options: Sequence[str] = ()
    ) -> list[Pin]:
        stack = self.stack
        vendor_index = ""
        if stack.index != PYPI:
            vendor_index = self.sources.url_of(stack.index)
        return compile_pins(
            stack.requirements,
            self.target,
            self.sources,
            self.log,
            what=f"resolving torch {stack.torch} for {stack.name} on Python {self.target.python}",
            first_index=first_index,
            vendor_index=vendor_index,
            from_vendor=[f"{pin.name}=={pin.version}" for pin in from_vendor],
            preferred=self.preferred,
            options=[*WHEELS_ONLY, NO_PYTHON_DOWNLOAD, *options],
        )


def inputs(stack: Stack, target: Target) -> dict[str, str]:
    """Return what a stack's lock is made from. A lock serves any stack with the same inputs."""
    return {
        "requires": without_credentials("; ".join(stack.requirements)),
        "index": without_credentials(stack.index),
        "python": target.python,
        "platform": target.platform,
    }


def in_sections(pins: Sequence[Pin], stack: Stack) -> list[Pin]:
    """Move torch's own wheels into the `torch` section, whose image layer the stacks of one release share."""
    added_by_stack = {canonicalize_name(Requirement(text).name) for text in stack.packages}
    sorted_pins = []
    for pin in pins:
        comes_with_torch = is_part_of_torch(pin.name) and pin.name not in added_by_stack
        # The vendor section, which is installed next, may have an sdist that needs setuptools.
        if pin.section == "tools" and (comes_with_torch or pin.name == "setuptools"):
            sorted_pins.append(replace(pin, section="torch"))
        else:
            sorted_pins.append(pin)
    return sorted_pins
