"""Holds eager against a float64 reference on the CPU, and then the compiler and fake tensors against eager."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pytest
import torch

from indexing import compare
from indexing.compare import Difference, Tensors, Tolerances
from indexing.observe import observe
from indexing.programs import Program
from support import compat
from support.compiling import FellBackError, compiled
from support.settings import BACKEND

Function = Callable[..., Any]

EAGER_STAGE = "Eager"
FAKE_STAGE = "Fake tensors"
# In the compiler's order: each backend also runs the stages before its own.
_STAGE_OF_BACKEND = {"eager": "Dynamo", "aot_eager": "AOTAutograd", "inductor": "Inductor"}


@dataclass(frozen=True)
class Finding:
    stage: str
    difference: Difference
    size_count: int = 1  # how many of the program's sizes it takes to show


@dataclass(frozen=True)
class _EagerRun:
    """What eager gave at one size, and how far that is from the reference."""

    result: Tensors | Exception
    tolerances: Tolerances
    difference: Difference | None = None


def stage_of(backend: str) -> str:
    """Name the last stage that a `torch.compile` backend runs."""
    return _STAGE_OF_BACKEND.get(backend, backend)


def backend_of(stage: str) -> str | None:
    """Return the `torch.compile` backend that ends with this stage, or None if it is no stage of the compiler."""
    for backend, its_stage in _STAGE_OF_BACKEND.items():
        if its_stage == stage:
            return backend
    return None


class Check:
    def __init__(self, program: Program, device: str) -> None:
        self._program = program
        self._device = device
        self._input_makers = [_define(source, "make_inputs") for source in program.inputs]

    def first_finding(self) -> Finding | None:
        """Run the program at every stage, and return the first disagreement."""
        compat.require_observe_internals()
        eager_runs = []
        for make_inputs in self._input_makers:
            eager_run = self._run_eager(make_inputs)
            eager_runs.append(eager_run)
            if eager_run.difference:
                return Finding(EAGER_STAGE, eager_run.difference, len(eager_runs))
        if finding := self._compiler_finding(BACKEND, eager_runs):
            return self._blame_earliest_stage(finding, eager_runs)
        return self._fake_tensor_finding(eager_runs[0].result)

    def precompile(self) -> None:
        """Compile all that the check will, and look at no result."""
        function = self._compile(BACKEND)
        for make_inputs in self._input_makers:
            self._run(function, make_inputs(self._to_device))

    def _to_device(self, tensor: Any) -> Any:
        return tensor.to(self._device)

    def _new_function(self) -> Function:
        return _define(self._program.function, "fn")

    def _compile(self, backend: str) -> Function:
        torch.compiler.reset()
        return compiled(self._new_function(), dynamic=self._program.dynamic, backend=backend)

    def _run(self, function: Function, inputs: list[Any]) -> Tensors | Exception:
        """Return all that the function produced, or the error that it raised."""
        try:
            return observe(function, inputs, self._program.backward)
        except Exception as error:
            return error

    def _run_eager(self, make_inputs: Function) -> _EagerRun:
        """Run eager and compare it with the reference. Skip the test if the case has no right answer."""
        result = self._run(self._new_function(), make_inputs(self._to_device))
        if isinstance(result, Exception):
            if self._program.may_raise:
                return _EagerRun(result, {})
            cpu_result = self._run(self._new_function(), make_inputs(lambda tensor: tensor))
            if isinstance(cpu_result, Exception):
                pytest.skip(f"this torch does not support the case on any device: {_first_line(result)}")
            return _EagerRun(result, {}, compare.raised(result))

        reference = self._run(self._new_function(), make_inputs(_to_float64))
        if isinstance(reference, Exception):  # invalid input that only this device accepts
            pytest.skip(f"the CPU rejects what this device accepts: {_first_line(reference)}")
        tolerances = {name: compare.tolerance(name, reference, result, self._program.terms) for name in result}
        return _EagerRun(result, tolerances, compare.values(result, reference, tolerances))

    def _compiler_finding(self, backend: str, eager_runs: list[_EagerRun]) -> Finding | None:
        function = self._compile(backend)
        for size_number, make_inputs in enumerate(self._input_makers):
            result = self._run(function, make_inputs(self._to_device))
            if difference := _difference_from_eager(result, eager_runs[size_number]):
                return Finding(stage_of(backend), difference, size_number + 1)
        return None

    def _blame_earliest_stage(self, finding: Finding, eager_runs: list[_EagerRun]) -> Finding:
        """Return the finding of the first stage that shows the same kind of difference."""
        for backend in _STAGE_OF_BACKEND:
            if backend == BACKEND:
                break
            earlier_finding = self._compiler_finding(backend, eager_runs)
            if earlier_finding and earlier_finding.difference.kind == finding.difference.kind:
                return earlier_finding
        return finding

    def _fake_tensor_finding(self, eager_result: Tensors | Exception) -> Finding | None:
        if isinstance(eager_result, Exception):
            return None
        inputs = self._input_makers[0](self._to_device)
        try:
            with compat.fake_tensor_mode() as mode:
                fake_inputs = [mode.from_tensor(tensor) for tensor in inputs]
                fake_result = observe(self._new_function(), fake_inputs, backward=False)
        except compat.data_dependent_errors():
            return None  # a fake tensor has no data to look at
        except Exception as error:
            return Finding(FAKE_STAGE, compare.raised(error))
        if difference := compare.metadata(fake_result, eager_result):
            return Finding(FAKE_STAGE, difference)
        return None


def _difference_from_eager(result: Tensors | Exception, eager_run: _EagerRun) -> Difference | None:
    expected = eager_run.result
    if isinstance(result, FellBackError):
        return compare.raised(result)
    if isinstance(expected, Exception):
        if isinstance(result, Exception):
            return None  # any error will do, because tracing wraps it in one of Dynamo's
        return Difference(f"accepts what eager rejects with: {expected}", error=expected)
    if isinstance(result, Exception):
        return compare.raised(result)
    tolerances = {name: 2 * tolerance for name, tolerance in eager_run.tolerances.items()}  # both sides may err
    return (
        compare.values(result, expected, tolerances)
        or compare.aliasing(result, expected)
        or compare.metadata(result, expected)
    )


def _define(source: str, name: str) -> Function:
    """Run the source of a function's definition, and return that function."""
    namespace: dict[str, Any] = {"torch": torch, "__name__": "__main__"}
    exec(source, namespace)
    function: Function = namespace[name]
    return function


def _to_float64(tensor: Any) -> Any:
    if tensor.is_floating_point():
        return tensor.double()
    return tensor


def _first_line(error: Exception) -> str:
    return str(error).splitlines()[0][:200]
