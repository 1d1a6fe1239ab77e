"""xformers can import cleanly, and say that an operator is available, and still have no kernel for it."""

from __future__ import annotations

from typing import Any

import torch

from support import compat, xformers_ops

_DISPATCH_KEYS = ("CUDA", "CompositeExplicitAutograd", "CompositeImplicitAutograd")  # ROCm uses CUDA's key


def _available_operator_names(fmha: Any) -> list[str]:
    names = set()
    for operator in (*fmha.ALL_FW_OPS, *fmha.ALL_BW_OPS):
        if operator.is_available() and (name := compat.qualified_name(operator.OPERATOR)):
            names.add(name)
    return sorted(names)


def _has_gpu_kernel(operator_name: str) -> bool:
    return any(compat.has_kernel(operator_name, key) for key in _DISPATCH_KEYS)


def test_extension_loads() -> None:
    xformers_ops.import_or_skip()
    error = compat.xformers_load_error()
    assert error is None, f"xformers' extension does not load: {error.__cause__ or error}"


def test_available_operators_have_kernels() -> None:
    names = _available_operator_names(xformers_ops.import_or_skip().fmha)
    assert names, "xformers offers no compiled attention operator"
    without_kernel = [name for name in names if not _has_gpu_kernel(name)]
    assert not without_kernel, f"xformers operators with a schema and no kernel: {without_kernel}"


def test_attention_runs_forward_and_backward(gpu: str) -> None:
    ops = xformers_ops.import_or_skip()
    packed = torch.randn(3, 2, 64, 4, 64, device=gpu, dtype=torch.float16, requires_grad=True)
    exact = packed.detach().float().requires_grad_()
    output = ops.memory_efficient_attention(*packed)
    expected = torch.nn.functional.scaled_dot_product_attention(*exact.transpose(2, 3)).transpose(1, 2)
    output.sum().backward()
    expected.sum().backward()
    torch.testing.assert_close(output.float(), expected, atol=5e-3, rtol=5e-3)
    torch.testing.assert_close(packed.grad.float(), exact.grad, atol=2e-2, rtol=1e-2)
