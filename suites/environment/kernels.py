"""Apart from the tests, because triton needs a kernel's source in a module that imports it at the top."""

import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def add(left, right, total, count, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]  # triton compiles annotations
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < count
    tl.store(total + offsets, tl.load(left + offsets, mask=inside) + tl.load(right + offsets, mask=inside), mask=inside)
