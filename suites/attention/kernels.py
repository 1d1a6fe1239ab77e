"""Gives each attention kernel as a function of query, key and value, or skips the test and says why."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from attention.inputs import Inputs
from support import compat, xformers_ops

Attention = Callable[[Any, Any, Any], Any]
SDPA_BACKENDS = {
    "math": "MATH",
    "flash": "FLASH_ATTENTION",
    "efficient": "EFFICIENT_ATTENTION",
    "cudnn": "CUDNN_ATTENTION",
    "onednn": "OVERRIDEABLE",
}
_BACKENDS_OF_DEVICE = {
    "cpu": ("math", "flash"),
    "cuda": ("math", "flash", "efficient", "cudnn"),
    "xpu": ("math", "flash", "onednn"),
}


def additive_mask(inputs: Inputs) -> Any:
    """Return the case's mask, of whatever kind, as numbers to add to the scores."""
    queries, keys = inputs.query.shape[-2], inputs.key.shape[-2]
    zeros = torch.zeros(queries, keys, dtype=inputs.query.dtype, device=inputs.query.device)
    if inputs.causal:
        return torch.full_like(zeros, -torch.inf).triu(1)
    if inputs.mask is None:
        return zeros
    if inputs.mask.dtype == torch.bool:
        return torch.where(inputs.mask, zeros, -torch.inf)
    return inputs.mask


def by_definition(query: Any, key: Any, value: Any, mask: Any) -> Any:
    """Compute attention by its plain formula."""
    scores = query @ key.mT / query.shape[-1] ** 0.5 + mask
    return scores.softmax(-1) @ value


def sdpa(name: str, inputs: Inputs) -> Attention:
    """Return `scaled_dot_product_attention`, held to one backend. Skip the test if that declines the case."""
    device = inputs.query.device.type
    if name not in _BACKENDS_OF_DEVICE[device] or not hasattr(SDPBackend, SDPA_BACKENDS[name]):
        pytest.skip(f"torch has no {name} attention for {device}")
    backend = getattr(SDPBackend, SDPA_BACKENDS[name])
    _skip_unless_sdpa_accepts(name, backend, inputs)

    def attention(query: Any, key: Any, value: Any) -> Any:
        with sdpa_kernel(backend):
            return torch.nn.functional.scaled_dot_product_attention(
                query, key, value, inputs.mask, is_causal=inputs.causal
            )

    return attention


def _skip_unless_sdpa_accepts(name: str, backend: Any, inputs: Inputs) -> None:
    """Ask for the choice that SDPA itself makes. Once it has picked the kernel, any error from that is a failure."""
    with sdpa_kernel(backend), warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        try:
            chosen = compat.choose_attention_backend(
                inputs.query, inputs.key, inputs.value, inputs.mask, causal=inputs.causal
            )
        except RuntimeError as error:
            if "No available kernel" not in str(error) and "No viable backend" not in str(error):
                raise
            chosen = None
    if chosen == backend.value:
        return
    reasons = []
    for warning in caught_warnings:
        text = str(warning.message).partition(" (Triggered")[0]
        if "not used because" not in text and "disabled" not in text:  # headings, and the other backends
            reasons.append(text)
    pytest.skip(f"{name} attention does not take this case here. {' '.join(reasons)}".strip())


def xformers(inputs: Inputs) -> Attention:
    """Return xformers' `memory_efficient_attention`. Skip the test if none of its kernels takes the case."""
    if inputs.query.device.type == "cpu":
        pytest.skip("xformers has no CPU attention kernels")
    ops = xformers_ops.import_or_skip()
    bias = _xformers_bias(ops, inputs)
    tokens_first = [tensor.transpose(1, 2) for tensor in inputs.tensors]
    xformers_inputs = ops.fmha.Inputs(*tokens_first, attn_bias=bias)
    _skip_unless_xformers_accepts(ops.fmha.ALL_FW_OPS, xformers_inputs)
    if inputs.query.requires_grad:
        _skip_unless_xformers_accepts(ops.fmha.ALL_BW_OPS, xformers_inputs)

    def attention(query: Any, key: Any, value: Any) -> Any:
        output = ops.memory_efficient_attention(
            query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2), attn_bias=bias
        )
        return output.transpose(1, 2)

    return attention


def _xformers_bias(ops: Any, inputs: Inputs) -> Any:
    if inputs.causal:
        return ops.LowerTriangularMask()
    if inputs.mask is None:
        return None
    # xformers wants each row of a bias to start at a multiple of 8.
    keys = inputs.key.shape[-2]
    padded_mask = torch.nn.functional.pad(additive_mask(inputs), (0, -keys % 8))
    return padded_mask[..., :keys].expand(*inputs.query.shape[:-1], keys)


def _skip_unless_xformers_accepts(kernels: Sequence[Any], xformers_inputs: Any) -> None:
    if any(kernel.supports(xformers_inputs) for kernel in kernels):
        return
    reasons = []
    for kernel in kernels:
        first_reason = kernel.not_supported_reasons(xformers_inputs)[0]
        reasons.append(f"{kernel.NAME}: {first_reason}")
    pytest.skip(f"no xformers kernel takes this case. {'; '.join(reasons)}")
