"""Knows which AMD GPUs each build of torch has kernels for, and what the owner of another one can do."""

import re

from torchmatrix._vendors.model import Gpu, Wheel

OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
# The gfx numbers of the builds that the shipped stacks have.
_TARGETS = {
    Wheel("rocm7.2", "2.11.0"): "900 906 908 90a 942 950 1030 1100 1101 1102 1150 1151 1200 1201",
    Wheel("rocm10.0", "2.15.0"): "908 90a 942 950 1010 1011 1012 1030 1031 1032 1033 1034 1035 1036 1100 1101 1102 "
    "1103 1150 1151 1152 1153 1200 1201 1250",
}
# From gfx1010 on, the GPUs that differ only in the last digit are one family.
_FAMILY = re.compile(r"gfx(?P<major>1\d)(?P<minor>\d)\w")


def has_kernels(wheel: Wheel, gpu: Gpu) -> bool:
    """Tell whether a wheel can run on a GPU. What is not known is taken to work."""
    for known_wheel, targets in _TARGETS.items():
        if gpu.arch and known_wheel.build == wheel.build:
            return gpu.arch.removeprefix("gfx") in targets.split()
    return True


def remedy(stack: str, wheel: Wheel, gpu: Gpu) -> str:
    """Say how a GPU can run although this wheel has no kernels for it."""
    ways = [f"run `{stack}@{other.release}`, which has them" for other in _TARGETS if has_kernels(other, gpu)]
    if override := _override(wheel, gpu):
        ways.append(f"try another GPU's kernels with {OVERRIDE}={override}")
    if not ways:
        return "No shipped release has them. Give the stack an `image` or an `index` whose torch does."
    return f"You can {', or '.join(ways)}."


def _override(wheel: Wheel, gpu: Gpu) -> str:
    """Name the first GPU of this one's family as the runtime wants it, if the wheel has kernels for that."""
    family = _FAMILY.fullmatch(gpu.arch)
    if family and has_kernels(wheel, Gpu("", f"gfx{family['major']}{family['minor']}0")):
        return f"{family['major']}.{family['minor']}.0"
    return ""
