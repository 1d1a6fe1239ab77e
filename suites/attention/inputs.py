"""Makes the tensors of an attention case."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch

from support.covering import Choice

_BATCH = 2
_HEADS = 3


@dataclass(frozen=True)
class Inputs:
    """Query, key and value are (batch, heads, tokens, head size)."""

    query: Any
    key: Any
    value: Any
    mask: Any
    causal: bool

    @property
    def tensors(self) -> list[Any]:
        return [self.query, self.key, self.value]


def make_inputs(case: Choice, device: str) -> Inputs:
    """Draw a case's tensors on the CPU, so that they are the same on every device, and move them there."""
    queries, keys = map(int, case["lengths"].split("x"))
    mask = _random_mask(case, queries, keys, device)
    return Inputs(
        query=_random_tokens(case, queries, device),
        key=_random_tokens(case, keys, device),
        value=_random_tokens(case, keys, device),
        mask=mask,
        causal=case["mask"] == "causal",
    )


def _random_tokens(case: Choice, count: int, device: str) -> Any:
    head_size = int(case["head"].removeprefix("head"))
    dtype = getattr(torch, case["dtype"])
    tokens = torch.randn(_BATCH, count, _HEADS, head_size).to(device, dtype).transpose(1, 2)
    if case["layout"] == "heads_first":
        tokens = tokens.contiguous()
    return tokens.requires_grad_(case["pass"] == "backward")


def _random_mask(case: Choice, queries: int, keys: int, device: str) -> Any:
    dtype = getattr(torch, case["dtype"])
    if case["mask"] == "additive":
        return torch.randn(_BATCH, _HEADS, queries, keys).to(device, dtype)
    if case["mask"] == "additive_broadcast":
        return torch.randn(1, 1, queries, keys).to(device, dtype)
    if case["mask"] == "boolean":
        mask = (torch.rand(_BATCH, 1, queries, keys) < 0.7).to(device)
        mask[..., 0] = True  # a row with nothing to attend to has no right answer
        return mask
    return None
