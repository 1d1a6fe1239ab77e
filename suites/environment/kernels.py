"""Holds the tests' Triton kernel, whose source must be in a module that imports triton at the top."""

import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def add(left, right, total, count, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]  # triton compiles annotations
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < count
    left_values = tl.load(left + offsets, mask=inside)
    right_values = tl.load(right + offsets, mask=inside)
    tl.store(total + offsets, left_values + right_values, mask=inside)
