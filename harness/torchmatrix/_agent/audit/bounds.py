"""Decides whether a result is as close to its float64 reference as its dtype and its conditioning allow.

An element's error is its distance from the reference, in units of epsilon times its scale. The scale is the largest of
the reference's own size, the size of a typical element, and how far the reference moves when its inputs are rounded.
In float32 and float64, a distance below the rounding error of the largest element is never too large.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from ..._protocol.suspects import LARGEST_ERROR
from .tensors import Tensor, is_half_precision, is_inexact, widest

# Larger values are masks, such as the lowest float32, and say nothing of the size of the others.
_LARGEST_TYPICAL_VALUE = 1e30
# A result is plainly wrong if this many elements are this far over their bound after this many trials.
_PLAINLY_WRONG_ELEMENTS = 8
_PLAINLY_WRONG_FACTOR = 20
_FEWEST_TRIALS = 4
_CHUNK = 2**15
# Each step of a float32 or float64 kernel rounds. TF32 errs by thousands, and a fault of 0.01% by 800.
FULL_PRECISION_ERROR = 64.0


@dataclass(frozen=True)
class Tolerance:
    dtype: Any  # in which the result was computed
    allowed_error: float
    least_scale: float = 0.0
    is_normwise: bool = False  # the algorithm is only accurate against the largest element
    cancelling_terms: Tensor | None = None  # in the result's shape. Each element is only accurate against its term

    @property
    def epsilon(self) -> float:
        return float(torch.finfo(self.dtype).eps)


class Trial(NamedTuple):
    """The reference's results from a problem that was changed a little."""

    outputs: Sequence[Tensor | None]
    change: float  # relative


@dataclass(frozen=True)
class Comparison:
    """How one result compares with its reference."""

    error: float
    wrong_elements: int = 0
    is_plainly_wrong: bool = False
    index: tuple[int, ...] = ()  # of the worst element
    tolerance_there: float = 0.0  # the largest distance that is allowed at that element
    tolerance_anywhere: float = 0.0  # what any element is allowed, beside a share of its own size

    @property
    def is_wrong(self) -> bool:
        return self.wrong_elements > 0


class Result:
    """One tensor beside its reference. It gains slack as trials show how ill-conditioned its elements are."""

    def __init__(self, actual: Tensor, expected: Tensor, tolerance: Tolerance) -> None:
        self.actual = actual
        self.expected = expected
        self.tolerance = tolerance

    @functools.cached_property
    def _excused(self) -> Tensor:
        return torch.zeros(self.actual.shape, dtype=torch.bool)

    @functools.cached_property
    def _least_scale(self) -> float:
        floor, largest = _typical_and_largest_size(self.expected)
        if self.tolerance.is_normwise:
            floor = largest
        elif not is_half_precision(self.tolerance.dtype):
            floor = max(floor, largest / FULL_PRECISION_ERROR)
        return max(floor, self.tolerance.least_scale, _underflow_scale(self.actual.dtype, self.tolerance))

    @functools.cached_property
    def _scale(self) -> Tensor:
        scale = self.expected.abs().double()
        if self.tolerance.cancelling_terms is not None:
            scale = torch.maximum(scale, self.tolerance.cancelling_terms.abs())
        return scale.nan_to_num_(0.0, 0.0, 0.0).clamp_(min=self._least_scale)

    def compare_quickly(self) -> Comparison:
        """Compare piece by piece, which settles nearly every result, and needs next to no memory."""
        if not is_inexact(self.actual.dtype) or not self.actual.numel():
            return self.compare()
        largest = 0.0
        for actual, expected in zip(_chunks(self.actual), _chunks(self.expected)):
            distances = (actual.to(widest(actual.dtype)) - expected).abs()
            error = float(distances.div_(expected.abs().clamp_(min=self._least_scale)).amax()) / self.tolerance.epsilon
            if not error <= self.tolerance.allowed_error:
                return self.compare()
            largest = max(largest, error)
        return Comparison(largest)

    def excuse(self, elements: Tensor) -> None:
        self._excused |= elements

    def learn_from(self, changed: Tensor, change: float) -> None:
        if changed.shape != self.expected.shape:
            return
        if not is_inexact(self.actual.dtype):
            self.excuse(changed != self.expected)
            return
        # Rounding moves a value by half an epsilon at most.
        movement = (changed - self.expected).abs().div_(2 * change).nan_to_num_(0.0, 0.0, 0.0)
        torch.maximum(self._scale, movement, out=self._scale)
        # At the edge of its domain or of the dtype's range, a result may or may not be finite.
        is_finite = changed.isfinite()
        self.excuse(is_finite != self.expected.isfinite())
        self.excuse(~is_finite & ~self.actual.isfinite() & ~are_same(changed, self.expected))

    def errors(self) -> Tensor:
        """Return each element's error. It is infinite for a wrong integer, NaN or infinity."""
        if not is_inexact(self.actual.dtype):
            return torch.where((self.actual == self.expected) | self._excused, 0.0, math.inf)
        actual = self.actual.to(widest(self.actual.dtype))
        errors = (actual - self.expected).abs().div_(self._scale).div_(self.tolerance.epsilon)
        if not errors.sum().isfinite():
            errors.nan_to_num_(math.inf, math.inf).masked_fill_(are_same(actual, self.expected), 0)
        return errors.masked_fill_(self._excused, 0)

    def compare(self) -> Comparison:
        if not self.actual.numel():
            return Comparison(0.0)
        errors = self.errors()
        allowed_error = self.tolerance.allowed_error
        error = min(errors.max().item(), LARGEST_ERROR)
        if error <= allowed_error:
            return Comparison(error)
        wrong_elements = int((errors > allowed_error).sum())
        is_plainly_wrong = int((errors > _PLAINLY_WRONG_FACTOR * allowed_error).sum()) >= _PLAINLY_WRONG_ELEMENTS
        index = _unravel(int(errors.argmax()), errors.shape)
        if not is_inexact(self.actual.dtype):
            return Comparison(error, wrong_elements, is_plainly_wrong, index)
        share = allowed_error * self.tolerance.epsilon
        beyond_own_size = torch.where(self._scale > self.expected.abs(), self._scale, 0.0)
        there, anywhere = share * self._scale[index].item(), share * beyond_own_size.max().item()
        return Comparison(error, wrong_elements, is_plainly_wrong, index, there, anywhere)


def judge(results: dict[int, Result], trials: Iterable[Trial]) -> dict[int, Comparison]:
    """Compare results, which are keyed by their place in a trial's outputs. Run trials only while one looks wrong."""
    comparisons = {place: result.compare_quickly() for place, result in results.items()}
    if not any(comparison.is_wrong for comparison in comparisons.values()):
        return comparisons
    for count, trial in enumerate(trials, 1):
        for place, result in results.items():
            if comparisons[place].is_wrong and trial.outputs[place] is not None:
                result.learn_from(trial.outputs[place], trial.change)
                comparisons[place] = result.compare()
        wrong = [comparison for comparison in comparisons.values() if comparison.is_wrong]
        if not wrong:
            break
        if count >= _FEWEST_TRIALS and all(comparison.is_plainly_wrong for comparison in wrong):
            break
    return comparisons


def worst(comparisons: dict[int, Comparison]) -> int:
    return max(comparisons, key=lambda place: (comparisons[place].is_wrong, comparisons[place].error))


def are_same(first: Tensor, second: Tensor) -> Tensor:
    return (first == second) | (first.isnan() & second.isnan())


def is_multiple(values: Tensor, others: Tensor, share: float) -> bool:
    """Say whether one factor turns `others` into `values`, but for this share of the distance between the two."""
    others = others.to(widest(others.dtype)).flatten()
    values = values.to(others.dtype).flatten()
    factor = others.vdot(values) / others.vdot(others)
    return bool((values - factor * others).norm() <= share * (values - others).norm())


def typical_size(values: Tensor) -> float:
    return _typical_and_largest_size(values)[0]


def _typical_and_largest_size(values: Tensor) -> tuple[float, float]:
    if not values.numel():
        return 0.0, 0.0
    total = largest = 0.0
    for chunk in _chunks(values):
        sizes = chunk.abs().double()
        largest_of_chunk = float(sizes.amax())
        if not largest_of_chunk < _LARGEST_TYPICAL_VALUE:
            sizes.masked_fill_(~(sizes < _LARGEST_TYPICAL_VALUE), 0)
            largest_of_chunk = float(sizes.amax())
        total += float(sizes.sum())
        largest = max(largest, largest_of_chunk)
    return total / int(values.numel()), largest


def _chunks(tensor: Tensor) -> Sequence[Tensor]:
    return tuple(tensor.reshape(-1).split(_CHUNK))


def _underflow_scale(dtype: Any, tolerance: Tolerance) -> float:
    """Return the size below which values lose digits: they are subnormal, or their squares are."""
    smallest = max(torch.finfo(dtype).tiny, torch.finfo(tolerance.dtype).tiny)
    return float(max(smallest, math.sqrt(torch.finfo(torch.float32).tiny)))


def _unravel(position: int, shape: Sequence[int]) -> tuple[int, ...]:
    index = []
    for size in reversed(shape):
        position, remainder = divmod(position, size)
        index.append(remainder)
    return tuple(reversed(index))
