"""Finds the first way in which two runs of one function disagree."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import torch

from support import errors

Tensors = dict[str, Any]  # all that one run produced, under names such as `output 0`, `input 1` and `gradient 0`
Tolerances = dict[str, float]  # under the same names
_ROUNDINGS_PER_TERM = 4


@dataclass(frozen=True)
class Difference:
    text: str
    assertion: str = ""  # the same check as source, over `actual` and `expected`
    error: BaseException | None = None

    @property
    def kind(self) -> str:
        """Return the text's first word, such as `values`, `strides`, `raises` or `accepts`."""
        return self.text.split()[0]


def raised(error: BaseException) -> Difference:
    """Describe an error that should not have been raised."""
    return Difference(f"raises {errors.describe(error)}", error=error)


def tolerance(name: str, reference: Tensors, eager: Tensors, terms: int) -> float:
    """Return how far eager's tensor of this name may be from the reference.

    Rounding errors add up like a random walk, each in proportion to the largest value and the coarsest dtype.
    """
    if not eager[name].is_floating_point():
        return 0.0
    epsilon = max(torch.finfo(tensor.dtype).eps for tensor in eager.values() if tensor.is_floating_point())
    largest = 1.0
    for other_name, tensor in reference.items():
        is_relevant = other_name == name or other_name.startswith("input")
        if is_relevant and tensor.numel() and tensor.is_floating_point():
            largest = max(largest, tensor.abs().max().item())
    return float(_ROUNDINGS_PER_TERM * math.sqrt(terms) * epsilon * largest)


def values(actual: Tensors, expected: Tensors, tolerances: Tolerances) -> Difference | None:
    """Find a tensor whose shape or values differ."""
    for name, wanted in expected.items():
        got = actual[name]
        if got.shape != wanted.shape:
            return _attribute_difference(name, "shape", "shape", f"is {tuple(got.shape)}, not {tuple(wanted.shape)}")
        error = _largest_error(got, wanted)
        limit = tolerances[name]
        if error > limit:
            arguments = f"actual[{name!r}].cpu().double(), expected[{name!r}].cpu().double()"
            return Difference(
                f"values of {name} are off by {error:.3g}, with a tolerance of {limit:.3g}",
                f"torch.testing.assert_close({arguments}, rtol=0, atol={limit:.3g})",
            )
    return None


def aliasing(actual: Tensors, expected: Tensors) -> Difference | None:
    """Find an output that shares memory with an input or another output in only one of the runs."""
    for name in _output_names(expected):
        for other_name in expected:
            if other_name == name or other_name.startswith("gradient"):
                continue
            shares = _share_memory(actual[name], actual[other_name])
            if shares != _share_memory(expected[name], expected[other_name]):
                return _aliasing_difference(name, other_name, shares)
    return None


def metadata(actual: Tensors, expected: Tensors) -> Difference | None:
    """Find an output whose shape, dtype or strides differ. Nothing is promised of a gradient's strides."""
    for name in _output_names(expected):
        got, wanted = actual[name], expected[name]
        if got.shape != wanted.shape:
            return _attribute_difference(name, "shape", "shape", f"is {tuple(got.shape)}, not {tuple(wanted.shape)}")
        if got.dtype != wanted.dtype:
            return _attribute_difference(name, "dtype", "dtype", f"is {got.dtype}, not {wanted.dtype}")
        if _meaningful_strides(got) != _meaningful_strides(wanted):
            return _attribute_difference(name, "strides", "stride()", f"are {got.stride()}, not {wanted.stride()}")
    return None


def _output_names(tensors: Tensors) -> list[str]:
    return [name for name in tensors if name.startswith("output")]


def _largest_error(actual: Any, expected: Any) -> float:
    if not actual.numel():
        return 0.0
    gap = (actual.detach().cpu().double() - expected.detach().cpu().double()).abs()
    return float(gap.nan_to_num(nan=math.inf, posinf=math.inf).max())


def _share_memory(first: Any, second: Any) -> bool:
    if not first.numel() or not second.numel():
        return False
    return bool(first.untyped_storage().data_ptr() == second.untyped_storage().data_ptr())


def _meaningful_strides(tensor: Any) -> list[int]:
    if not tensor.numel():
        return []
    return [stride for stride, size in zip(tensor.stride(), tensor.shape) if size > 1]


def _attribute_difference(name: str, kind: str, attribute: str, detail: str) -> Difference:
    got = f"actual[{name!r}].{attribute}"
    wanted = f"expected[{name!r}].{attribute}"
    return Difference(f"{kind} of {name} {detail}", f"assert {got} == {wanted}, ({got}, {wanted})")


def _aliasing_difference(name: str, other_name: str, shares: bool) -> Difference:
    pointer = f"actual[{name!r}].untyped_storage().data_ptr()"
    other_pointer = f"actual[{other_name!r}].untyped_storage().data_ptr()"
    if shares:
        text = f"aliasing: {name} shares memory with {other_name}, unlike in eager"
        return Difference(text, f"assert {pointer} != {other_pointer}, {text!r}")
    text = f"aliasing: {name} does not share memory with {other_name}, unlike in eager"
    return Difference(text, f"assert {pointer} == {other_pointer}, {text!r}")
