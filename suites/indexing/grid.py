"""Which cases make up each tier."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from indexing import programs
from indexing.axes import AXES
from indexing.operators import OPERATORS, Operator
from support import covering
from support.covering import Choice, Combination, Design

Case = tuple[Operator, Choice]
# Eager may reject these, or have nothing to do.
_MASKING = ("empty", "src_int64", "src_float64", *AXES["invalid"][1:])
# Each of these trips the compiler often, and two in one case would hide each other.
_DISRUPTIVE = {"0d", "expanded_input", "expanded_graph", "vmap", "jvp", "grad", *_MASKING}
_MILD_AXES = ("variant", "size", "dim", "shapes")


def _is_valid(operator: Operator, case: Choice) -> bool:
    if sum(value in _DISRUPTIVE for value in case.values()) > 1:
        return False
    if case["invalid"] != "valid" and any(
        case[name] != AXES[name][0] for name in AXES if name not in (*_MILD_AXES, "invalid")
    ):
        return False
    return programs.applies(operator, case)


def _with(combinations: Iterator[Combination], **values: str) -> Iterator[Combination]:
    return (combination | frozenset(values.items()) for combination in combinations)


def _wanted() -> Iterator[Combination]:
    """For every operator: each value of each axis, and the pairs of axes in which compilers go wrong most."""
    for name in AXES:
        # On a plain layout, because an operator that fails on views would fail before it met this value.
        yield from _with(covering.combinations(AXES, name), **({} if name == "layout" else {"layout": "contiguous"}))
    # Functionalization rewrites a view with its base, and does so differently for each variant.
    for variant in ("usual", "inplace"):
        yield from _with(covering.combinations(AXES, "layout"), variant=variant, autograd="none", before="nothing")
    yield from _with(covering.combinations(AXES, "variant", plain=True), shapes="dynamic", layout="contiguous")
    # A reduction hands the backward graph an expanded gradient.
    yield frozenset({"after": "sum_after", "autograd": "backward", "layout": "contiguous", "before": "nothing"}.items())
    # Loops are tiled and vectorized only where they are long, and strided.
    yield frozenset(
        {"size": "wide", "layout": "permuted_graph", "dtype": "float32", "index": "unique", "autograd": "none"}.items()
    )


# Patterns at which each compiler pass is aimed. Every operator gets them with nothing else in the way.
_PATTERNS = (
    {"layout": "expanded_graph", "before": "pointwise_before"},  # a reusable temporary that overlaps itself
    {"after": "dest_mutated_after"},  # a result that must not be read lazily
    {"variant": "out", "shapes": "dynamic"},
    {"size": "wide", "layout": "permuted_graph", "index": "computed", "after": "pointwise_after"},  # a tiled loop
    {"source": "src_int64"},
)


def quick() -> list[Case]:
    """One case for each operator. They take the most telling values in turn."""
    telling = [
        ("dtype", "bfloat16"),
        ("layout", "transposed_input"),
        ("variant", "inplace"),
        ("shapes", "dynamic"),
        ("index", "duplicate"),
        ("autograd", "backward"),
    ]
    cases = []
    for number, operator in enumerate(OPERATORS):
        case = {name: values[0] for name, values in AXES.items()}
        for name, value in (
            telling[number % len(telling)],
            telling[(number // len(telling) + number + 2) % len(telling)],
        ):
            case = wider if _is_valid(operator, wider := {**case, name: value}) else case
        cases.append((operator, case))
    return cases


def full() -> list[Case]:
    cases, pairs = quick(), set(covering.pairs(AXES))
    for operator in OPERATORS:
        design = Design(AXES, operator.name, most_unusual=4, enabling=["size"], masking=_MASKING)
        cases += [(operator, case) for case in design.cover(_wanted(), functools.partial(_is_valid, operator), pairs)]
        alone = ({**{name: values[0] for name, values in AXES.items()}, **pattern} for pattern in _PATTERNS)
        cases += [(operator, case) for case in alone if _is_valid(operator, case)]
    return sorted({case_id(case): case for case in cases}.values(), key=lambda case: OPERATORS.index(case[0]))


def case_id(case: Case) -> str:
    return f"{case[0].name}-{covering.label(case[1], AXES)}"
