"""Scaled dot-product attention as it is defined, for all of its fused kernels."""

from __future__ import annotations

from typing import Any

import torch


def attention_weights(query: Any, key: Any, arguments: dict[str, Any]) -> Any:
    scores = query @ for_each_query_head(key, query).mT * scale_of(query, arguments)
    for name in ("attn_mask", "attn_bias"):
        if arguments.get(name) is not None:
            scores = scores + arguments[name]
    if arguments["is_causal"]:
        rows, columns = scores.shape[-2:]
        is_visible = torch.ones(rows, columns, dtype=torch.bool).tril(arguments.get("diagonal", 0))
        scores = scores.masked_fill(~is_visible, -torch.inf)
    sees_nothing = scores.isneginf().all(-1, keepdim=True)
    return scores.softmax(-1).masked_fill(sees_nothing, 0)


def scale_of(query: Any, arguments: dict[str, Any]) -> Any:
    if arguments["scale"] is None:
        return query.shape[-1] ** -0.5
    return arguments["scale"]


def for_each_query_head(tensor: Any, query: Any) -> Any:
    return tensor.repeat_interleave(query.shape[-3] // tensor.shape[-3], -3)


def summed_over_query_heads(gradient: Any, tensor: Any) -> Any:
    return gradient.unflatten(-3, (tensor.shape[-3], -1)).sum(-3)


def forward(query: Any, key: Any, value: Any, **arguments: Any) -> list[Any]:
    return [attention_weights(query, key, arguments) @ for_each_query_head(value, query)]


def backward(query: Any, key: Any, value: Any, out: Any, **arguments: Any) -> list[Any]:
    """Use the forward pass's own output, as the kernels do, so that its error is not blamed on the backward pass."""
    grad_out = arguments.get("grad_out", arguments.get("grad_out_"))
    weights = attention_weights(query, key, arguments)
    grad_weights = grad_out @ for_each_query_head(value, query).mT
    grad_scores = weights * (grad_weights - (grad_out * out).sum(-1, keepdim=True))
    scale = scale_of(query, arguments)
    grad_query = grad_scores @ for_each_query_head(key, query) * scale
    grad_key = summed_over_query_heads(grad_scores.mT @ query * scale, key)
    grad_value = summed_over_query_heads(weights.mT @ grad_out, value)
    return [grad_query, grad_key, grad_value, grad_scores]


def flash_forward(**arguments: Any) -> list[Any]:
    """Align a causal mask with the last key, as the GPUs' flash attention does."""
    return forward(**arguments, diagonal=arguments["key"].shape[-2] - arguments["query"].shape[-2])


def flash_backward(**arguments: Any) -> list[Any]:
    return backward(**arguments, diagonal=arguments["key"].shape[-2] - arguments["query"].shape[-2])


DEFINITIONS: dict[str, Any] = {
    "scaled_dot_product_flash_attention": flash_forward,
    "scaled_dot_product_flash_attention_backward": flash_backward,
    "scaled_dot_product_flash_attention_for_cpu": forward,
    "scaled_dot_product_flash_attention_for_cpu_backward": backward,
    "scaled_dot_product_efficient_attention": forward,
    "scaled_dot_product_efficient_attention_backward": backward,
    "scaled_dot_product_cudnn_attention": forward,
    "scaled_dot_product_cudnn_attention_backward": backward,
    "scaled_dot_product_fused_attention_overrideable": forward,
    "scaled_dot_product_fused_attention_overrideable_backward": backward,
}
