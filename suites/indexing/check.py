"""Holds eager against a float64 reference on the CPU, and then the compiler and fake tensors against eager."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pytest
import torch
from torch._subclasses.fake_tensor import DataDependentOutputException, DynamicOutputShapeException, FakeTensorMode

from indexing import compare
from indexing.compare import Difference, Seen
from indexing.observe import observe
from indexing.programs import Program
from support.compiling import FellBackError, compiled
from support.settings import BACKEND

STAGES = {"eager": "Dynamo", "aot_eager": "AOTAutograd", "inductor": "Inductor"}
REFERENCE, FAKE = "Eager", "Fake tensors"


@dataclass(frozen=True)
class Finding:
    stage: str
    difference: Difference
    sizes: int = 1  # how many of the program's sizes it takes to show


def _define(source: str, name: str) -> Callable[..., Any]:
    namespace: dict[str, Any] = {"torch": torch, "__name__": "__main__"}
    exec(source, namespace)
    return namespace[name]  # type: ignore[no-any-return]


def _in_float64(tensor: Any) -> Any:
    return tensor.double() if tensor.is_floating_point() else tensor


class Check:
    def __init__(self, program: Program, device: str) -> None:
        self._program, self._device = program, device
        self._makers = [_define(source, "make_inputs") for source in program.inputs]
        self._eager: list[Seen | Exception] = []
        self._limits: list[dict[str, float]] = []

    def _inputs(self, size: int, to: Callable[[Any], Any] | None = None) -> list[Any]:
        return list(self._makers[size](to or (lambda tensor: tensor.to(self._device))))

    def _run(self, function: Callable[..., Any], size: int, to: Callable[[Any], Any] | None = None) -> Seen | Exception:
        inputs = self._inputs(size, to)
        try:
            return observe(function, inputs, self._program.backward)
        except Exception as error:
            return error

    def _function(self) -> Callable[..., Any]:
        return _define(self._program.function, "fn")

    def first_finding(self) -> Finding | None:
        for size in range(len(self._makers)):
            if difference := self._eager_difference(size):
                return Finding(REFERENCE, difference, size + 1)
        if finding := self._compiler_finding(BACKEND):
            earlier = itertools.takewhile(lambda backend: backend != BACKEND, STAGES)
            # An earlier stage takes the blame only for the same kind of difference.
            kind = finding.difference.text.split()[0]
            found = filter(None, map(self._compiler_finding, earlier))
            return next((other for other in found if other.difference.text.split()[0] == kind), finding)
        return self._fake_finding()

    def rehearse(self) -> None:
        """Compiles all that the check will, and looks at no result."""
        function = self._compiled(BACKEND)
        for size in range(len(self._makers)):
            self._run(function, size)

    def _compiled(self, backend: str) -> Callable[..., Any]:
        torch.compiler.reset()
        return compiled(self._function(), dynamic=self._program.dynamic, backend=backend)

    def _eager_difference(self, size: int) -> Difference | None:
        eager = self._run(self._function(), size)
        self._eager.append(eager)
        self._limits.append({})
        if isinstance(eager, Exception):
            if self._program.may_raise:
                return None
            if isinstance(self._run(self._function(), size, lambda tensor: tensor), Exception):
                pytest.skip(f"this torch does not support the case on any device: {str(eager).splitlines()[0][:200]}")
            return compare.raised(eager)
        reference = self._run(self._function(), size, _in_float64)
        if isinstance(reference, Exception):  # invalid input that only this device accepts: there is no right value
            pytest.skip(f"the CPU rejects what this device accepts: {str(reference).splitlines()[0][:200]}")
        self._limits[size] = {name: compare.tolerance(name, reference, eager, self._program.terms) for name in eager}
        return next(compare.values(eager, reference, self._limits[size]), None)

    def _compiler_finding(self, backend: str) -> Finding | None:
        function = self._compiled(backend)
        for size, eager in enumerate(self._eager):
            if difference := self._difference(self._run(function, size), eager, self._limits[size]):
                return Finding(STAGES.get(backend, backend), difference, size + 1)
        return None

    def _difference(
        self, actual: Seen | Exception, eager: Seen | Exception, limits: dict[str, float]
    ) -> Difference | None:
        if isinstance(actual, FellBackError):
            return compare.raised(actual)
        if isinstance(eager, Exception):
            # Which error is free: tracing wraps it in one of Dynamo's.
            return (
                None
                if isinstance(actual, Exception)
                else Difference(f"accepts what eager rejects with: {eager}", error=eager)
            )
        if isinstance(actual, Exception):
            return compare.raised(actual)
        both_may_err = {name: 2 * limit for name, limit in limits.items()}
        checks = (
            compare.values(actual, eager, both_may_err),
            compare.aliasing(actual, eager),
            compare.metadata(actual, eager),
        )
        return next(itertools.chain(*checks), None)

    def _fake_finding(self) -> Finding | None:
        eager = self._eager[0]
        if isinstance(eager, Exception):
            return None
        inputs = self._inputs(0)
        try:
            with FakeTensorMode() as mode:
                fake = observe(self._function(), [mode.from_tensor(tensor) for tensor in inputs], False)
        except (DataDependentOutputException, DynamicOutputShapeException):
            return None  # a fake tensor has no data to look at
        except Exception as error:
            return Finding(FAKE, compare.raised(error))
        difference = next(compare.metadata(fake, eager), None)
        return Finding(FAKE, difference) if difference else None
