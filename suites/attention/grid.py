"""The attention cases of each tier, and their tensors."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch

from support import covering
from support.covering import Choice, Design

AXES = {
    "dtype": ("float16", "bfloat16", "float32"),
    "mask": ("unmasked", "causal", "additive", "additive_broadcast", "boolean"),
    "head": ("head64", "head8", "head40", "head128", "head256"),
    "lengths": ("64x64", "37x37", "1x77", "129x67", "257x257"),
    "layout": ("heads_first", "tokens_first"),
    "pass": ("forward", "backward"),
    "mode": ("eager", "compiled"),
}
_BATCH, _HEADS = 2, 3


def _is_valid(case: Choice) -> bool:
    queries, keys = case["lengths"].split("x")
    return case["mask"] != "causal" or queries == keys  # libraries align an oblong causal mask differently


def chosen(full: bool) -> list[Choice]:
    """Quick: every value once. Full: every value alone, and every pair of values."""
    plain = {name: values[0] for name, values in AXES.items()}
    singles = [combination for name in AXES for combination in covering.combinations(AXES, name)]
    cases = [plain, *Design(AXES, "attention", most_unusual=4).cover(singles, _is_valid)]
    if full:
        cases += [{**plain, **dict(single)} for single in singles]
        cases += Design(AXES, "attention", most_unusual=4).cover(covering.pairs(AXES), _is_valid)
    return list({label(case): case for case in cases}.values())


def label(case: Choice) -> str:
    return covering.label(case, AXES)


@dataclass(frozen=True)
class Inputs:
    """Query, key and value are (batch, heads, tokens, head size)."""

    query: Any
    key: Any
    value: Any
    mask: Any
    causal: bool


def inputs(case: Choice, device: str) -> Inputs:
    dtype, size = getattr(torch, case["dtype"]), int(case["head"].removeprefix("head"))
    queries, keys = map(int, case["lengths"].split("x"))

    def tensor(tokens: int) -> Any:
        made = torch.randn(_BATCH, tokens, _HEADS, size).to(device, dtype).transpose(1, 2)
        return (made.contiguous() if case["layout"] == "heads_first" else made).requires_grad_(
            case["pass"] == "backward"
        )

    mask = None
    if case["mask"].startswith("additive"):
        leading = (1, 1) if case["mask"] == "additive_broadcast" else (_BATCH, _HEADS)
        mask = torch.randn(*leading, queries, keys).to(device, dtype)
    elif case["mask"] == "boolean":
        mask = (torch.rand(_BATCH, 1, queries, keys) < 0.7).to(device)
        mask[..., 0] = True  # a row with nothing to attend to has no right answer
    return Inputs(tensor(queries), tensor(keys), tensor(keys), mask, case["mask"] == "causal")
