"""Holds a compiled graph's results against eager's and float64's. It is wrong only if it is much worse than eager."""

from __future__ import annotations

import functools
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch

from ...._protocol.suspects import LARGEST_ERROR
from ...compat import torch_dispatch
from .. import bounds, tensors
from ..bounds import Comparison, Result, Tolerance, Trial
from ..findings import CannotCheckError
from ..operators import draws_random_numbers, operator_for
from ..references import ambiguous
from ..tensors import Tensor, is_inexact
from .program import Program, Slot

_HALF_PRECISION_ERROR = 4.0
_FULL_PRECISION_ERROR = 256.0
_TIMES_EAGERS_ERROR = 4.0
_TRIALS = 10
# A trial in float32 rounds this much more coarsely, so that it meets each branch that another order of sums may take.
_COARSER_BY = 16
_FLOAT64_EPSILON = torch.finfo(torch.float64).eps


@dataclass(frozen=True)
class Verdict:
    """The comparison of a graph's worst result."""

    slot: Slot
    result: Result
    comparison: Comparison
    eager: Tensor
    drops_a_cast: bool = False  # the result is then held against eager's, and not against float64's


class _EagerRun:
    """Notes the dtypes and operators of a graph as it runs in eager."""

    def __init__(self) -> None:
        self.dtypes: set[Any] = set()
        self.operators: list[str] = []
        self.obstacle = ""

    def handle(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        returned = function(*args, **kwargs)
        if torch_dispatch.is_higher_order(function):
            return returned
        operator = operator_for(function)
        if draws_random_numbers(operator, operator.bind(args, kwargs)):
            self.obstacle = "it draws random numbers"
        if operator.computes_values:
            self.operators.append(operator.name)
            self.dtypes.update(tensor.dtype for tensor in tensors.tensors_in([args, returned]))
        return returned


def judge(program: Program, actual: dict[Slot, Tensor]) -> Verdict | None:
    """Return the verdict on what the compiled graph gave, or None if it has nothing to compare."""
    eager_run = _EagerRun()
    with torch_dispatch.own_kernels(False), torch_dispatch.Mode(eager_run.handle).active():
        eager = program.run(program.module)
    if eager_run.obstacle:
        raise CannotCheckError(eager_run.obstacle)
    dtype = tensors.coarsest_dtype([*eager_run.dtypes, *[tensor.dtype for tensor in eager.values()]])
    exact = _run_in_float64(program, lambda tensor: tensor)
    slots = [slot for slot in eager if slot in actual and slot in exact]
    results = {}
    for place, slot in enumerate(slots):
        if (actual[slot].dtype, actual[slot].shape) != (eager[slot].dtype, eager[slot].shape):
            result = Result(actual[slot], eager[slot], Tolerance(dtype, 0))
            return Verdict(slot, result, Comparison(LARGEST_ERROR, wrong_elements=1), eager[slot])
        if exact[slot].shape == eager[slot].shape:  # otherwise it depends on values that rounding has changed
            results[place] = _beside_eager(actual[slot], eager[slot], exact[slot], dtype)
    comparisons = bounds.judge(results, _trials(program, slots, dtype))
    if not comparisons:
        return None
    place = bounds.worst(_informative(comparisons, results) or comparisons)
    if not comparisons[place].is_wrong and _narrows_on_purpose(program, dtype):
        for other_place, result in results.items():
            if verdict := _dropped_cast(slots[other_place], result, eager[slots[other_place]]):
                return verdict
    return Verdict(slots[place], results[place], comparisons[place], eager[slots[place]])


def _informative(comparisons: dict[int, Comparison], results: dict[int, Result]) -> dict[int, Comparison]:
    """Leave out the right results of which eager has no correct digit either, such as gradients that should be zero."""
    informative = {}
    for place, comparison in comparisons.items():
        tolerance = results[place].tolerance
        if comparison.is_wrong or tolerance.allowed_error * tolerance.epsilon < 1:
            informative[place] = comparison
    return informative


def operators_of(program: Program) -> list[str]:
    """Return the operators that compute values when the graph runs in eager, in order and each once."""
    eager_run = _EagerRun()

    def call_and_note(*arguments: Any) -> Any:
        with torch_dispatch.Mode(eager_run.handle).active():
            return program.module(*arguments)

    replace(program, output_gradients={}).run(call_and_note)
    return list(dict.fromkeys(eager_run.operators))


def backward_operators_of(program: Program) -> list[str]:
    """Return the operators that exist only for the graph's backward pass."""
    eager_run = _EagerRun()
    with torch_dispatch.Mode(eager_run.handle).active():
        program.run(program.module)
    return [name for name in dict.fromkeys(eager_run.operators) if "_backward" in name]


def _beside_eager(actual: Tensor, eager: Tensor, exact: Tensor, dtype: Any) -> Result:
    tolerance = Tolerance(dtype, _FULL_PRECISION_ERROR)
    if torch.finfo(dtype).bits <= 16:
        tolerance = Tolerance(dtype, _HALF_PRECISION_ERROR)
    if is_inexact(eager.dtype) and eager.numel():
        eagers_error = Result(eager, exact, tolerance).errors().nan_to_num_(0.0, 0.0).max().item()
        tolerance = replace(tolerance, allowed_error=tolerance.allowed_error + _TIMES_EAGERS_ERROR * eagers_error)
    result = Result(actual, exact, tolerance)
    result.excuse(bounds.are_same(actual, eager))
    return result


def _narrows_on_purpose(program: Program, dtype: Any) -> bool:
    """Say whether the graph computes in half precision, although none of its inputs is."""
    input_dtype = tensors.coarsest_dtype([saved.values.dtype for saved in program.saved_tensors])
    return bool(torch.finfo(dtype).bits <= 16 < torch.finfo(input_dtype).bits) and not program.output_gradients


def _dropped_cast(slot: Slot, result: Result, eager: Tensor) -> Verdict | None:
    """Return a verdict if a float32 result has all its digits, where eager's has been rounded on the way."""
    tolerance = Tolerance(torch.float32, _FULL_PRECISION_ERROR)
    if eager.dtype != torch.float32 or Result(result.actual, result.expected, tolerance).compare().is_wrong:
        return None
    beside_eager = Result(result.actual, eager.double(), tolerance)
    comparison = beside_eager.compare()
    if not comparison.is_wrong:
        return None
    return Verdict(slot, beside_eager, comparison, eager, drops_a_cast=True)


def _trials(program: Program, slots: list[Slot], dtype: Any) -> Iterator[Trial]:
    """Yield the results in float64, when each operator's output is rounded much as the dtype would round it."""
    epsilon = torch.finfo(dtype).eps
    if torch.finfo(dtype).bits > 16:
        epsilon *= _COARSER_BY
    generator = random.Random(0)
    for _ in range(_TRIALS):
        rounding = functools.partial(_rounded, dtype=dtype, epsilon=epsilon, offset=generator.uniform(1, 2))
        results = _run_in_float64(program, rounding)
        yield Trial([results.get(slot) for slot in slots], epsilon)


def _rounded(tensor: Tensor, dtype: Any, epsilon: float, offset: float) -> Tensor:
    """Round to a grid that the offset moves. Equal values stay equal, and those that the dtype holds stay exact."""
    if tensor.dtype != torch.float64:
        return tensor
    moved = tensor * offset
    spread = moved * (epsilon / _FLOAT64_EPSILON + 1)
    on_grid = (spread - (spread - moved)) / offset  # Veltkamp's splitting
    stays = ~on_grid.isfinite()
    if dtype.is_floating_point and dtype != torch.float64:
        stays |= tensor.to(dtype) == tensor
    return torch.where(stays, tensor, on_grid)


def _run_in_float64(program: Program, rounding: Callable[[Tensor], Tensor]) -> dict[Slot, Tensor]:
    def run_widened(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if torch_dispatch.is_higher_order(function):
            return function(*args, **kwargs)
        operator = operator_for(function)
        if operator.family == "view" and isinstance(args[1], torch.dtype):
            raise CannotCheckError("it reads the bits of a tensor")
        args, kwargs = torch_dispatch.tree_map(_widened, (args, kwargs))
        if not operator.computes_values:
            return function(*args, **kwargs)
        arguments = operator.bind(args, kwargs)
        ambiguous.refuse_fatal_division(operator.family, arguments)
        returned = function(*args, **kwargs)
        for output in tensors.tensors_in(operator.outputs(arguments, returned)):
            rounded = rounding(output)
            if rounded is not output:
                output.copy_(rounded)
        return torch_dispatch.tree_map(_widened, returned)

    with torch_dispatch.Mode(run_widened).active():
        return program.run(program.module, in_float64=True)


def _widened(value: Any) -> Any:
    """Return the value on the CPU and in float64. A tensor that is so already stays the same tensor."""
    if isinstance(value, torch.Tensor):
        return value.to("cpu", tensors.widest(value.dtype))
    return tensors.widen(value)
