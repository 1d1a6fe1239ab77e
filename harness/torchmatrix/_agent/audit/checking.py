"""Checks one call of an operator against its reference."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from ..._protocol.suspects import LARGEST_ERROR
from . import bounds, references
from .bounds import Comparison, Result, Trial
from .findings import CannotCheckError
from .operators import Operator
from .parts import Part
from .references import ambiguous, comparable
from .tensors import Tensor, coarsest_dtype, copy_to_cpu, count_elements, is_inexact, tensors_in, widen
from .tolerances import tolerance_for

_TRIALS = 16
# Values that differ by less than the inverse of this get much the same noise.
_WAVES_BY_MAGNITUDE = 10.0


@dataclass(frozen=True)
class Call:
    operator: Operator
    arguments: dict[str, Any]  # as they were before the call
    outputs: list[Any]

    @property
    def elements(self) -> int:
        return count_elements([self.arguments, self.outputs])

    def cut_to(self, part: Part) -> Call:
        return Call(self.operator, part.of_arguments(self.arguments), part.of_outputs(self.outputs))

    def copied_to_cpu(self) -> Call:
        return Call(self.operator, copy_to_cpu(self.arguments), copy_to_cpu(self.outputs))


@dataclass(frozen=True)
class Verdict:
    """The comparison of a call's worst output."""

    place: int
    result: Result
    comparison: Comparison


def check(call: Call) -> Verdict | None:
    """Return the verdict on a call that is on the CPU, or None if it has no output to compare."""
    operator = call.operator
    actual_outputs = comparable_outputs(call.outputs, call.operator, call.arguments)
    expected_outputs = expected_outputs_of(call, references.reference_arguments(operator, call.arguments))
    results = {}
    for place, (actual, expected) in enumerate(zip(actual_outputs, expected_outputs)):
        if not _is_wanted(call, place, actual, expected):
            continue
        result = Result(actual, expected, tolerance_for(operator, call.arguments, actual, place))
        if actual.shape == expected.shape:
            results[place] = result
        elif place == 0:  # the others may be buffers, whose shape depends on the device
            return Verdict(place, result, Comparison(LARGEST_ERROR, wrong_elements=max(1, actual.numel())))
    comparisons = bounds.judge(results, _trials(call, results))
    if not comparisons:
        return None
    place = bounds.worst(comparisons)
    if comparisons[place].is_wrong and ambiguous.writes_an_element_twice(operator.family, call.arguments):
        raise CannotCheckError("its indices repeat, so any one of the writes may win")
    return Verdict(place, results[place], comparisons[place])


def comparable_outputs(outputs: list[Any], operator: Operator, arguments: dict[str, Any]) -> list[Any]:
    if form := comparable.FORMS.get(operator.family):
        return list(form(outputs, arguments))
    return outputs


def expected_outputs_of(call: Call, arguments: dict[str, Any]) -> list[Any]:
    return comparable_outputs(references.compute(call.operator, arguments), call.operator, arguments)


def _is_wanted(call: Call, place: int, actual: Any, expected: Any) -> bool:
    if not isinstance(actual, torch.Tensor) or not isinstance(expected, torch.Tensor):
        return False
    mask = call.arguments.get("output_mask") or call.arguments.get("grad_input_mask")
    return not mask or bool(mask[min(place, len(mask) - 1)])


def _trials(call: Call, results: dict[int, Result]) -> Iterator[Trial]:
    """Yield the reference's outputs for arguments that differ from the real ones as rounding would make them."""
    inputs = call.operator.inputs(call.arguments)
    for result in results.values():
        _excuse_special_values(result, inputs, call.operator)
    dtype = coarsest_dtype([result.tolerance.dtype for result in results.values()])
    if not any(is_inexact(tensor.dtype) for tensor in inputs):
        return
    change = torch.finfo(dtype).eps
    yield from _try(call, _with_rounded_numbers(call, dtype), change)
    if not any(is_inexact(result.actual.dtype) for result in results.values()):
        return
    generator = torch.Generator().manual_seed(0)
    for make_noise in [_independent_noise, _noise_by_value] * (_TRIALS // 2):
        arguments = references.reference_arguments(call.operator, call.arguments)
        for tensor in tensors_in(arguments):
            if is_inexact(tensor.dtype):
                tensor.addcmul_(tensor, make_noise(tensor, generator).to(tensor.dtype), value=change)
        for trial in _try(call, arguments, change):
            yield Trial([_if_inexact(output) for output in trial.outputs], change)


def _try(call: Call, arguments: dict[str, Any], change: float) -> Iterator[Trial]:
    try:
        outputs = expected_outputs_of(call, arguments)
    except Exception:  # the change has left the operator's domain
        return
    yield Trial(outputs, change)


def _if_inexact(output: Any) -> Tensor | None:
    """Drop an integer output. It follows exactly from the real inputs, however close a tie is."""
    if isinstance(output, torch.Tensor) and is_inexact(output.dtype):
        return output
    return None


def _independent_noise(tensor: Tensor, generator: Any) -> Tensor:
    return torch.randn(tensor.shape, generator=generator, dtype=torch.float32)


def _noise_by_value(tensor: Tensor, generator: Any) -> Tensor:
    """Return noise that moves like values alike. Their rounding errors add up in a sum, where others cancel."""
    pitch, phase_below_zero, phase_above_zero = torch.rand(3, generator=generator, dtype=torch.float32)
    angles = tensor.abs().float().log_().mul_(_WAVES_BY_MAGNITUDE * (1 + pitch))
    angles.add_(torch.where(tensor.real < 0, phase_below_zero, phase_above_zero), alpha=2 * math.pi)
    return angles.sin_().mul_(math.sqrt(2)).nan_to_num_(0.0)


def _with_rounded_numbers(call: Call, dtype: Any) -> dict[str, Any]:
    """Round the plain numbers, as a kernel may: in bfloat16, `x == 0.1` holds for the bfloat16 nearest to 0.1."""
    arguments = references.reference_arguments(call.operator, call.arguments)
    if dtype.is_complex:
        return arguments
    for name, value in arguments.items():
        if isinstance(value, float) or (isinstance(value, int) and abs(value) > 256 and call.operator.is_pointwise):
            arguments[name] = torch.tensor(value, dtype=torch.float64).to(dtype).item()
        elif isinstance(value, torch.Tensor) and call.operator.is_pointwise and _is_promoted(value):
            arguments[name] = value.to(dtype).double()
    return arguments


def _is_promoted(tensor: Tensor) -> bool:
    """Say whether a tensor takes the dtype of the floats beside it."""
    return bool(tensor.dtype in (torch.int32, torch.int64) or (tensor.dim() == 0 and tensor.dtype.is_floating_point))


def _excuse_special_values(result: Result, inputs: list[Tensor], operator: Operator) -> None:
    """Excuse the NaNs and infinities that this call has only passed on."""
    if not is_inexact(result.actual.dtype):
        return
    actual = result.actual.to(result.expected.dtype)
    values = widen(inputs)
    if not all(tensor.isfinite().all() for tensor in values):
        result.excuse(~actual.isfinite() & ~result.expected.isfinite())  # the order of the terms decides which it is
    if not operator.is_pointwise and any(tensor.isnan().any() for tensor in values):
        result.excuse(actual.isnan())  # how far a NaN spreads depends on the algorithm
    if actual.is_complex():
        return
    # A mask of the lowest float is meant as minus infinity, and becomes it when two are added.
    lowest = 0.99 * torch.finfo(result.actual.dtype).min
    if any(not tensor.is_complex() and (tensor <= lowest).any() for tensor in values):
        result.excuse(actual.isneginf() & (result.expected <= lowest))
