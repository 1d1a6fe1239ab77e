"""xformers can import cleanly, and say that an operator is available, and still have no kernel for it."""

from __future__ import annotations

import importlib.util

import torch

from support import xformers_ops

_DISPATCH_KEYS = ("CUDA", "CompositeExplicitAutograd", "CompositeImplicitAutograd")  # ROCm uses CUDA's key


def test_extension_loads() -> None:
    xformers_ops.import_or_skip()
    loader = importlib.import_module("xformers._cpp_lib") if importlib.util.find_spec("xformers._cpp_lib") else None
    error = getattr(loader, "_cpp_library_load_exception", None)
    assert error is None, f"xformers' extension does not load: {error.__cause__ or error}"


def test_available_operators_have_kernels() -> None:
    fmha = xformers_ops.import_or_skip().fmha
    available = [op for op in (*fmha.ALL_FW_OPS, *fmha.ALL_BW_OPS) if op.is_available()]
    names = sorted({name for op in available if (name := getattr(op.OPERATOR, "_qualified_op_name", ""))})
    assert names, "xformers offers no compiled attention operator"
    bare = [
        name
        for name in names
        if not any(torch._C._dispatch_has_kernel_for_dispatch_key(name, key) for key in _DISPATCH_KEYS)
    ]
    assert not bare, f"xformers operators with a schema and no kernel: {bare}"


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
