"""Turns outputs that have several right forms into ones that have a single one. None stands for "do not compare"."""

from __future__ import annotations

from typing import Any

import torch


def first_of_equals(source: Any, dim: int, indices: Any) -> Any:
    """Replace each index by the first that holds the same value, since any of several equal values may be chosen."""
    source = torch.atleast_1d(source.cpu())
    if source.dtype.is_floating_point:
        source = source.double().nan_to_num(torch.inf)
    else:
        source = source.long()
    if not source.numel():
        return indices
    chosen = indices.cpu().long()
    if chosen.dim() < source.dim():
        chosen = chosen.unsqueeze(dim)
    source, chosen = source.transpose(dim, -1).contiguous(), chosen.transpose(dim, -1).contiguous()
    is_valid = (chosen >= 0) & (chosen < source.shape[-1])
    in_order, order = source.sort(stable=True)
    first = order.gather(-1, torch.searchsorted(in_order, source.gather(-1, chosen * is_valid)))
    return torch.where(is_valid, first, chosen).transpose(dim, -1).reshape(indices.shape)


def index_of_extreme(outputs: list[Any], arguments: dict[str, Any]) -> list[Any]:
    if arguments["dim"] is None:
        return [first_of_equals(arguments["self"].flatten(), 0, outputs[0].flatten())]
    return [first_of_equals(arguments["self"], arguments["dim"], outputs[0])]


def values_and_indices(outputs: list[Any], arguments: dict[str, Any]) -> list[Any]:
    if len(outputs) != 2 or "dim" not in arguments or arguments.get("stable"):
        return outputs
    return [outputs[0], first_of_equals(arguments["self"], arguments["dim"], outputs[1])]


def ranked(outputs: list[Any], arguments: dict[str, Any]) -> list[Any]:
    """Also count the repeats among the indices of `sort` and `topk`."""
    dim = arguments["dim"]
    values, picked = values_and_indices(outputs, arguments)
    if arguments.get("sorted") is False:
        values, picked = values.sort(dim).values, picked.sort(dim).values
    repeats = (torch.atleast_1d(outputs[1]).sort(dim).values.diff(dim=dim) == 0).sum()
    return [values, picked, repeats]


def pooled(outputs: list[Any], arguments: dict[str, Any]) -> list[Any]:
    return [outputs[0], first_of_equals(arguments["self"].flatten(-2), -1, outputs[1].flatten(-2))]


def pooled_3d(outputs: list[Any], arguments: dict[str, Any]) -> list[Any]:
    return [outputs[0], first_of_equals(arguments["self"].flatten(-3), -1, outputs[1].flatten(-3))]


def first_only(outputs: list[Any], arguments: dict[str, Any]) -> list[Any]:
    return outputs[:1]


def eigenvalues(outputs: list[Any], arguments: dict[str, Any]) -> list[Any]:
    values, vectors = outputs
    if not arguments["compute_v"]:
        return [values]
    return [values, vectors * values.unsqueeze(-2) @ vectors.mH]


def singular_values(outputs: list[Any], arguments: dict[str, Any]) -> list[Any]:
    left, values, right = outputs
    if not arguments["compute_uv"]:
        return [values]
    rank = values.shape[-1]
    return [values, left[..., :rank] * values.unsqueeze(-2) @ right[..., :rank, :]]


def product_of_factors(outputs: list[Any], arguments: dict[str, Any]) -> list[Any]:
    if arguments["mode"] == "r":
        return [outputs[1].mH @ outputs[1]]
    return [outputs[0] @ outputs[1]]


def sign_and_logarithm(outputs: list[Any], arguments: dict[str, Any]) -> list[Any]:
    return [outputs[0] * outputs[1].exp()]


FORMS: dict[str, Any] = {
    **dict.fromkeys(["argmax", "argmin"], index_of_extreme),
    **dict.fromkeys(["max", "min", "median", "nanmedian", "kthvalue", "cummax", "cummin"], values_and_indices),
    **dict.fromkeys(["sort", "topk"], ranked),
    **dict.fromkeys(["max_pool2d_with_indices", "adaptive_max_pool2d", "fractional_max_pool2d"], pooled),
    **dict.fromkeys(["max_pool3d_with_indices", "adaptive_max_pool3d", "fractional_max_pool3d"], pooled_3d),
    # Their other outputs are buffers for the backward pass, or are only filled on request.
    **dict.fromkeys(["log_sigmoid_forward", "nll_loss_forward", "nll_loss2d_forward", "ctc_loss"], first_only),
    **dict.fromkeys(["embedding_bag", "embedding_bag_forward_only", "multilabel_margin_loss_forward"], first_only),
    **dict.fromkeys(["unique", "unique2", "unique_dim", "unique_consecutive"], first_only),
    **dict.fromkeys(["linalg_det", "linalg_solve_ex", "linalg_inv_ex"], first_only),
    "linalg_eigh": eigenvalues,
    "linalg_svd": singular_values,
    "linalg_qr": product_of_factors,
    "linalg_slogdet": sign_and_logarithm,
}
