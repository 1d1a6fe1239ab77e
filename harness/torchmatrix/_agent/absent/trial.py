"""A backward pass and a kernel that fit every target."""

import torch
import triton
import triton.language as tl

from . import memory


def _copy(source: tl.tensor, destination: tl.tensor) -> None:
    tl.store(destination, tl.load(source))


def run() -> None:
    weight = torch.full((4,), 3.0, device="cuda", requires_grad=True)
    (weight * weight).sum().backward()
    if weight.grad.tolist() != [6.0] * 4:
        raise RuntimeError(f"a gradient is {weight.grad} instead of 6")
    result = torch.empty(4, device="cuda")
    triton.runtime.JITFunction(_copy)[(1,)](weight, result)
    if not memory.is_unknown(result):
        raise RuntimeError("a kernel's store was not noticed")
