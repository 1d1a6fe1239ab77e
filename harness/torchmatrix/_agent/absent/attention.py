"""Chooses the back end of `scaled_dot_product_attention`, for which torch would ask the card."""

from __future__ import annotations

import functools
from typing import Any

import torch
from torch.nn.attention import SDPBackend

from ..._protocol.target import Target
from . import operators
from .untraced import hide_from_dynamo

_HALF_TYPES = (torch.float16, torch.bfloat16)
_LARGEST_FLASH_HEAD = 256


def install(target: Target) -> None:
    has_flash = target.vendor == "rocm" or target.capability >= (8, 0)
    for key in ("AutogradCUDA", "CUDA"):
        operators.register("aten::scaled_dot_product_attention", key, functools.partial(_attention, has_flash))
    operators.register("aten::_fused_sdp_choice", "CUDA", functools.partial(_choice, has_flash))
    torch._C._can_use_flash_attention = lambda inputs, debug=False: has_flash
    torch._C._can_use_mem_efficient_attention = lambda inputs, debug=False: True
    torch._C._can_use_cudnn_attention = lambda inputs, debug=False: False


def _choice(has_flash: bool, query: Any, key: Any, value: Any, mask: Any = None, *_rest: Any, **_options: Any) -> int:
    """Return the number of the back end that suits these inputs."""
    if query.dim() != 4:
        return int(SDPBackend.MATH)
    suits_flash = query.dtype in _HALF_TYPES and query.shape[-1] == value.shape[-1] <= _LARGEST_FLASH_HEAD
    if has_flash and suits_flash and mask is None:
        return int(SDPBackend.FLASH_ATTENTION)
    if query.dtype is not torch.float64 and query.shape[1] == key.shape[1]:
        return int(SDPBackend.EFFICIENT_ATTENTION)
    return int(SDPBackend.MATH)


@hide_from_dynamo
def _attention(
    has_flash: bool,
    query: Any,
    key: Any,
    value: Any,
    mask: Any = None,
    dropout: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    """Compute real values in eager code. Give a compiler the fused operator, for which it generates no kernel."""
    aten = torch.ops.aten
    if mask is not None and mask.dtype is torch.bool:
        mask = torch.where(mask, query.new_zeros(()), float("-inf"))
    if torch._guards.detect_fake_mode([query]):
        choice = _choice(has_flash, query, key, value, mask)
        if choice == int(SDPBackend.FLASH_ATTENTION):
            return aten._scaled_dot_product_flash_attention(query, key, value, dropout, is_causal, scale=scale)[0]
        if choice == int(SDPBackend.EFFICIENT_ATTENTION):
            if mask is not None:
                mask = mask.expand(*query.shape[:3], key.shape[2])
            efficient = aten._scaled_dot_product_efficient_attention
            return efficient(query, key, value, mask, True, dropout, is_causal, scale=scale)[0]
    plain = aten._scaled_dot_product_attention_math
    return plain(query, key, value, mask, dropout, is_causal, scale=scale, enable_gqa=enable_gqa)[0]
