"""Finds the gravest way in which two runs of one function disagree."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from support import errors

Seen = dict[str, Any]
_ROUNDINGS_PER_TERM = 4


@dataclass(frozen=True)
class Difference:
    text: str
    assertion: str = ""  # the same check as source, over `actual` and `expected`
    error: BaseException | None = None


def raised(error: BaseException) -> Difference:
    return Difference(f"raises {errors.describe(error)}", error=error)


def tolerance(name: str, reference: Seen, eager: Seen, terms: int) -> float:
    """Rounding errors add up like a random walk, each in proportion to the largest value and the coarsest dtype."""
    if not eager[name].is_floating_point():
        return 0.0
    epsilon = max(torch.finfo(tensor.dtype).eps for tensor in eager.values() if tensor.is_floating_point())
    largest = max(
        [
            1.0,
            *(
                tensor.abs().max().item()
                for key, tensor in reference.items()
                if tensor.numel() and tensor.is_floating_point() and (key == name or "input" in key)
            ),
        ]
    )
    return float(_ROUNDINGS_PER_TERM * math.sqrt(terms) * epsilon * largest)


def _error(actual: Any, expected: Any) -> float:
    if not actual.numel():
        return 0.0
    gap = (actual.detach().cpu().double() - expected.detach().cpu().double()).abs()
    return float(gap.nan_to_num(math.inf, math.inf).max())


def values(actual: Seen, expected: Seen, limits: dict[str, float]) -> Iterator[Difference]:
    for name, wanted in expected.items():
        got = actual[name]
        if got.shape != wanted.shape:
            yield Difference(f"shape of {name} is {tuple(got.shape)}, not {tuple(wanted.shape)}", _same(name, "shape"))
        elif (error := _error(got, wanted)) > limits[name]:
            both = f"actual[{name!r}].cpu().double(), expected[{name!r}].cpu().double()"
            check = f"torch.testing.assert_close({both}, rtol=0, atol={limits[name]:.3g})"
            yield Difference(f"values of {name} are off by {error:.3g}, with a tolerance of {limits[name]:.3g}", check)


def _same(name: str, attribute: str) -> str:
    got, wanted = f"actual[{name!r}].{attribute}", f"expected[{name!r}].{attribute}"
    return f"assert {got} == {wanted}, ({got}, {wanted})"


def _shared(first: Any, second: Any) -> bool:
    return bool(
        first.numel() and second.numel() and first.untyped_storage().data_ptr() == second.untyped_storage().data_ptr()
    )


def aliasing(actual: Seen, expected: Seen) -> Iterator[Difference]:
    for name in (name for name in expected if "output" in name):
        for other in (other for other in expected if other != name and "gradient" not in other):
            if (shares := _shared(actual[name], actual[other])) != _shared(expected[name], expected[other]):
                pointers = (f"actual[{key!r}].untyped_storage().data_ptr()" for key in (name, other))
                text = (
                    f"aliasing: {name} {'shares' if shares else 'does not share'} memory with {other}, unlike in eager"
                )
                yield Difference(text, f"assert {(' != ' if shares else ' == ').join(pointers)}, {text!r}")


def _meaningful_strides(tensor: Any) -> list[int]:
    return [stride for stride, size in zip(tensor.stride(), tensor.shape) if size > 1] if tensor.numel() else []


def metadata(actual: Seen, expected: Seen) -> Iterator[Difference]:
    """Of the outputs alone: nothing is promised of a gradient's strides."""
    for name in (name for name in expected if "output" in name):
        got, wanted = actual[name], expected[name]
        if got.shape != wanted.shape:
            yield Difference(f"shape of {name} is {tuple(got.shape)}, not {tuple(wanted.shape)}", _same(name, "shape"))
        elif got.dtype != wanted.dtype:
            yield Difference(f"dtype of {name} is {got.dtype}, not {wanted.dtype}", _same(name, "dtype"))
        elif _meaningful_strides(got) != _meaningful_strides(wanted):
            yield Difference(f"strides of {name} are {got.stride()}, not {wanted.stride()}", _same(name, "stride()"))
