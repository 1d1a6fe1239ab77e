"""Apart from the tests, because triton needs a kernel's source in a module that imports it at the top."""

from typing import Any

import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def add(left: Any, right: Any, total: Any, count: Any, BLOCK: tl.constexpr) -> None:
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = offsets < count
    tl.store(total + offsets, tl.load(left + offsets, mask=inside) + tl.load(right + offsets, mask=inside), mask=inside)
