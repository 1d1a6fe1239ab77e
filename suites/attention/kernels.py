"""Each attention kernel as a function of query, key and value, or a skip that says why the device cannot have it."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from attention.grid import Inputs
from support import xformers_ops

Attention = Callable[[Any, Any, Any], Any]
SDPA_BACKENDS = {
    "math": "MATH",
    "flash": "FLASH_ATTENTION",
    "efficient": "EFFICIENT_ATTENTION",
    "cudnn": "CUDNN_ATTENTION",
    "onednn": "OVERRIDEABLE",
}
_OFFERED = {
    "cpu": ("math", "flash"),
    "cuda": ("math", "flash", "efficient", "cudnn"),
    "xpu": ("math", "flash", "onednn"),
}


def additive_mask(inputs: Inputs, dtype: Any) -> Any:
    queries, keys = inputs.query.shape[-2], inputs.key.shape[-2]
    zeros = torch.zeros(queries, keys, dtype=dtype, device=inputs.query.device)
    if inputs.causal:
        return torch.full_like(zeros, -torch.inf).triu(1)
    if inputs.mask is None:
        return zeros
    return torch.where(inputs.mask, zeros, -torch.inf) if inputs.mask.dtype == torch.bool else inputs.mask.to(dtype)


def by_definition(query: Any, key: Any, value: Any, mask: Any) -> Any:
    return (query @ key.mT / query.shape[-1] ** 0.5 + mask).softmax(-1) @ value


def sdpa(name: str, inputs: Inputs) -> Attention:
    device = inputs.query.device.type
    if name not in _OFFERED[device] or not hasattr(SDPBackend, SDPA_BACKENDS[name]):
        pytest.skip(f"torch has no {name} attention for {device}")
    backend = getattr(SDPBackend, SDPA_BACKENDS[name])
    # The choice that SDPA itself makes. Once it has picked the kernel, any error from that kernel is a failure.
    with sdpa_kernel(backend), warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            chosen = torch._fused_sdp_choice(
                inputs.query, inputs.key, inputs.value, inputs.mask, is_causal=inputs.causal
            )
        except RuntimeError as error:
            if "No available kernel" not in str(error) and "No viable backend" not in str(error):
                raise
            chosen = None
    if chosen != backend.value:
        reasons = [str(found.message).partition(" (Triggered")[0] for found in said]
        reason = " ".join(text for text in reasons if "not used because" not in text and "disabled" not in text)
        pytest.skip(f"{name} attention does not take this case here. {reason}".strip())

    def attention(query: Any, key: Any, value: Any) -> Any:
        with sdpa_kernel(backend):
            return torch.nn.functional.scaled_dot_product_attention(
                query, key, value, inputs.mask, is_causal=inputs.causal
            )

    return attention


def xformers(inputs: Inputs) -> Attention:
    if inputs.query.device.type == "cpu":
        pytest.skip("xformers has no CPU attention kernels")
    ops = xformers_ops.import_or_skip()
    bias = ops.LowerTriangularMask() if inputs.causal else None
    if inputs.mask is not None:  # xformers wants each row of a bias to start at a multiple of 8
        mask, keys = additive_mask(inputs, inputs.query.dtype), inputs.key.shape[-2]
        bias = torch.nn.functional.pad(mask, (0, -keys % 8))[..., :keys].expand(*inputs.query.shape[:-1], keys)
    offered = ops.fmha.Inputs(
        *(tensor.transpose(1, 2) for tensor in (inputs.query, inputs.key, inputs.value)), attn_bias=bias
    )
    for kernels in (ops.fmha.ALL_FW_OPS, ops.fmha.ALL_BW_OPS)[: 1 + inputs.query.requires_grad]:
        if not any(kernel.supports(offered) for kernel in kernels):
            reasons = "; ".join(f"{kernel.NAME}: {kernel.not_supported_reasons(offered)[0]}" for kernel in kernels)
            pytest.skip(f"no xformers kernel takes this case. {reasons}")

    def attention(query: Any, key: Any, value: Any) -> Any:
        tokens_first = (tensor.transpose(1, 2) for tensor in (query, key, value))
        return ops.memory_efficient_attention(*tokens_first, attn_bias=bias).transpose(1, 2)

    return attention
