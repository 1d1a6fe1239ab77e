"""Chooses the attention cases of each tier."""

from __future__ import annotations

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
PLAIN_CASE = covering.plain_choice(AXES)


def case_id(case: Choice) -> str:
    """Name a case by its unusual values."""
    return covering.label(case, AXES)


def cases(full: bool) -> list[Choice]:
    """Return cases that hold every value once. The full tier adds every value alone, and every pair of values."""
    single_values: list[covering.Combination] = []
    for name in AXES:
        single_values += covering.combinations(AXES, name)
    chosen = [PLAIN_CASE, *_new_design().cover(single_values, _is_valid)]
    if full:
        for single_value in single_values:
            chosen.append(PLAIN_CASE | dict(single_value))
        chosen += _new_design().cover(covering.pairs(AXES), _is_valid)
    cases_by_id = {case_id(case): case for case in chosen}
    return list(cases_by_id.values())


def _new_design() -> Design:
    return Design(AXES, "attention", most_unusual=4)


def _is_valid(case: Choice) -> bool:
    queries, keys = case["lengths"].split("x")
    return case["mask"] != "causal" or queries == keys  # libraries align an oblong causal mask differently
