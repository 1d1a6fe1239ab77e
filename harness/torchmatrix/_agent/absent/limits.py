"""The limits that all targets of a vendor share. NVIDIA's are from CCCL's `arch_traits.h`."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ..._protocol.target import Target

THREADS_PER_BLOCK = 1024
REGISTERS_PER_BLOCK = 65536
NVIDIA_SHARED_BYTES_BY_DEFAULT = 48 * 1024
NVIDIA_RESERVED_SHARED_BYTES = 1024  # of each block, from sm_80 on
_NVIDIA_GRID = (2**31 - 1, 65535, 65535)
_REGISTER_STEP = 8  # a thread gets registers in such steps, and a block gets warps in steps of four
_WARP_STEP = 4
_HIP_THREADS_ALONG_AN_AXIS = 2**32 - 1  # from the documentation of hipModuleLaunchKernel

# These are the same for every target. Only estimates of speed use them.
NOMINAL_CACHE_BYTES = 32 * 2**20
NOMINAL_KILOHERTZ = 1_500_000
NOMINAL_BUS_BITS = 4096


def most_threads(target: Target, registers: int) -> int:
    """Return how many threads a block may have, if each needs this many registers."""
    if target.vendor == "rocm" or not registers:
        return THREADS_PER_BLOCK
    registers_of_a_warp = math.ceil(registers / _REGISTER_STEP) * _REGISTER_STEP * target.warp_size
    warps = REGISTERS_PER_BLOCK // registers_of_a_warp // _WARP_STEP * _WARP_STEP
    return min(THREADS_PER_BLOCK, warps * target.warp_size)


def grid_problem(target: Target, grid: Sequence[int], threads: int) -> str:
    """Say why the card would refuse to launch this grid, or nothing."""
    largest: Sequence[int] = _NVIDIA_GRID
    if target.vendor == "rocm":
        largest = (_HIP_THREADS_ALONG_AN_AXIS // threads, _HIP_THREADS_ALONG_AN_AXIS, _HIP_THREADS_ALONG_AN_AXIS)
    for axis, blocks, limit in zip("xyz", grid, largest):
        if blocks > limit:
            return f"its grid has {blocks} blocks along {axis}, and {target.arch} allows {limit}"
    return ""
