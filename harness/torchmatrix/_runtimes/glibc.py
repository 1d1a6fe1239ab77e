"""Tells before a build whether the C library of a machine or of a base image is new enough for a stack."""

import re

from packaging.version import Version

from torchmatrix._base.errors import BuildError
from torchmatrix._stacks.model import Stack
from torchmatrix._vendors.model import Machine, NoDeviceError

# By a part of the image's name. Any other base is taken to be new enough.
_OF_OLD_BASES = {
    r"bullseye|debian:11|focal|ubuntu:?20\.04": Version("2.31"),
    r"jammy|ubuntu:?22\.04": Version("2.35"),
    r"bookworm|debian:12": Version("2.36"),
}
_FOR_TORCH = Version("2.28")
_FIRST_TORCH_THAT_NEEDS_IT = (2, 7)


def check_base_image(stack: Stack, machine: Machine) -> None:
    """Raise NoDeviceError if the stack's image could not load the libraries through which it reaches the GPU."""
    needed = stack.vendor.oldest_glibc(machine, stack.wheel)
    if needed is None:
        return
    image = stack.image or stack.base_image
    for pattern, glibc in _OF_OLD_BASES.items():
        if re.search(pattern, image) and glibc < needed:
            raise NoDeviceError(
                f"the GPU's libraries need glibc {needed}, and {image} has {glibc}. "
                "Use a base image of Debian 13 or Ubuntu 24.04."
            )


def check_machine(stack: Stack, machine: Machine) -> None:
    """Raise BuildError if a venv could not install torch here, and NoDeviceError if it could not reach the GPU."""
    glibc = machine.glibc
    if glibc is None:
        return
    remedy = f"and this machine has {glibc}. Use `--runtime docker`, whose image brings its own."
    if glibc < _FOR_TORCH and Version(stack.torch).release >= _FIRST_TORCH_THAT_NEEDS_IT:
        raise BuildError(f"torch {stack.torch} needs glibc {_FOR_TORCH}, {remedy}")
    needed = stack.vendor.oldest_glibc(machine, stack.wheel)
    if needed and glibc < needed:
        raise NoDeviceError(f"the GPU's libraries need glibc {needed}, {remedy}")
