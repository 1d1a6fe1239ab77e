"""Watches the operators that a test runs, forward and backward."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from ..._protocol import measurements
from ..._protocol.suspects import EAGER
from ..compat import torch_compiler, torch_dispatch
from . import checking, describing, findings, parts, references, routine, tensors
from .findings import CannotCheckError, Findings
from .isolation import require_undisturbed, working_on
from .operators import Operator, draws_random_numbers, operator_for
from .sources import Source, SourceFinder
from .tape import Tape

_ATTENTION_KERNEL = re.compile(r"scaled_dot_product_(flash|efficient|cudnn|fused)_attention(_for_cpu|_overrideable)?")
_MOST_SOURCES_KEPT = 100_000
_ELEMENTS_OF_A_LONG_CHECK = 2**18


@dataclass
class _PendingCall:
    operator: Operator
    arguments: dict[str, Any]
    device_type: str
    part: parts.Part
    kind: Hashable  # calls of one kind are sampled together
    is_sampled: bool
    copies: dict[str, Any]  # of the arguments that the call writes to


class OperatorWatcher:
    def __init__(self, sources: SourceFinder) -> None:
        self.mode = torch_dispatch.Mode(self._handle)
        self._sources = sources
        self._source_by_autograd_node: dict[int, Source] = {}
        self.wrong_calls = 0
        self._bare_allocations = 0
        self._tape: Tape | None = None

    def can_record(self) -> bool:
        return self._tape is None and self.mode.is_on_top()

    @contextlib.contextmanager
    def recording_on(self, tape: Tape) -> Iterator[None]:
        self._tape = tape
        try:
            yield
        finally:
            self._tape = None

    def _handle(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        returned = self._run_and_check(function, args, kwargs)
        if self._tape is not None:
            with working_on("autograd.Function", findings.current()):
                self._tape.add(function, args, kwargs, returned)
        return returned

    def _run_and_check(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        __tracebackhide__ = True
        current = findings.current()
        if not current.is_open or torch_dispatch.is_tracing() or torch_compiler.is_compiling():
            return torch_dispatch.run(function, args, kwargs)
        current.clock.count_dispatch()
        if torch_dispatch.is_higher_order(function):
            current.add_unchecked(f"higher_order.{function.name()}", CannotCheckError("it runs a graph or a kernel"))
            return torch_dispatch.run(function, args, kwargs)
        operator = operator_for(function)
        if operator.family == "zero" and torch_compiler.is_benchmarking():
            return torch_dispatch.run(function, args, kwargs)
        if operator.is_composite and _can_look_inside(operator, tensors.tensors_in([args, kwargs])):
            return torch_dispatch.run_parts_under(self.mode, function, args, kwargs)
        if not operator.computes_values:
            self._bare_allocations += "empty" in operator.family
            return torch_dispatch.run(function, args, kwargs)
        if routine.is_routine(operator, args, kwargs, current):
            return self._run_routine_call(operator, args, kwargs, current)
        pending = None
        with working_on(operator.name, current):
            pending = self._prepare(operator, operator.bind(args, kwargs), current)
        if pending is None:
            return torch_dispatch.run(function, args, kwargs)
        if not operator.family:
            return self._run_custom_operator(pending, args, kwargs, current)
        returned = torch_dispatch.run(function, args, kwargs)
        with working_on(operator.name, current):
            self._check(pending, returned, current)
        return returned

    def _run_routine_call(
        self, operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any], current: Findings
    ) -> Any:
        __tracebackhide__ = True
        returned = torch_dispatch.run(operator.function, args, kwargs)
        if routine.is_plainly_finite(returned, current):
            current.count(measurements.SAMPLED_OUT)
            return returned
        with working_on(operator.name, current):
            if pending := self._prepare(operator, operator.bind(args, kwargs), current):
                self._check(pending, returned, current)
        return returned

    def _prepare(self, operator: Operator, arguments: dict[str, Any], current: Findings) -> _PendingCall | None:
        inputs = tensors.tensors_in(arguments)
        if not all(map(torch_dispatch.has_values, inputs)):
            return None
        device_type = _device_type(inputs, arguments)
        if device_type == "meta":
            return None
        self._remember_source()
        _observe(operator, device_type, current)
        tensors.require_plain(inputs)
        require_undisturbed(device_type)
        if draws_random_numbers(operator, arguments):
            raise CannotCheckError("it draws random numbers")
        references.require_reference(operator, device_type)
        part = parts.choose(operator, arguments)
        arguments_in_part = part.of_arguments(arguments)
        elements = parts.estimate_elements(operator, arguments_in_part)
        parts.require_small_enough(elements)
        kind = routine.kind_of(operator, inputs)
        is_sampled = current.sampler.takes(kind, elements)
        if elements > _ELEMENTS_OF_A_LONG_CHECK:
            current.clock.expect_long_check()
        copies = {name: tensors.copy_to_cpu(arguments_in_part[name]) for name in operator.written}
        return _PendingCall(operator, arguments, device_type, part, kind, is_sampled, copies)

    def _run_custom_operator(
        self, pending: _PendingCall, args: tuple[Any, ...], kwargs: dict[str, Any], current: Findings
    ) -> Any:
        """Watch the operators inside it too. Run it again only if they are right, and if that is safe."""
        __tracebackhide__ = True
        function = pending.operator.function
        wrong_calls, bare_allocations = self.wrong_calls, self._bare_allocations
        can_look_inside = not torch_dispatch.has_other_modes() and tensors.tensors_in(pending.arguments)
        if can_look_inside:
            returned = torch_dispatch.run_kernel_under(self.mode, function, pending.device_type, args, kwargs)
        else:
            returned = torch_dispatch.run(function, args, kwargs)
        with working_on(pending.operator.name, current):
            has_own_kernel = (
                self._bare_allocations > bare_allocations or pending.operator.written or not can_look_inside
            )
            if has_own_kernel and pending.device_type != "cpu" and not torch_dispatch.has_kernel(function, "CPU"):
                raise CannotCheckError("its kernel may only run on a GPU")
            if self.wrong_calls == wrong_calls:
                self._check(pending, returned, current)
        return returned

    def _check(self, pending: _PendingCall, returned: Any, current: Findings) -> None:
        operator = pending.operator
        outputs = operator.outputs(pending.arguments, returned)
        tensors.require_plain(tensors.tensors_in(outputs))
        part = pending.part
        if not operator.written:  # otherwise only this part was copied before the call
            part = part.around_special_values(outputs)
        arguments = {**part.of_arguments(pending.arguments), **pending.copies}
        call = checking.Call(operator, arguments, part.of_outputs(outputs))
        if not pending.is_sampled and not _looks_wrong(call, pending.kind, current):
            return
        parts.require_small_enough(call.elements)
        if call.elements > _ELEMENTS_OF_A_LONG_CHECK:
            current.clock.expect_long_check()
        call = call.copied_to_cpu()
        verdict = checking.check(call)
        if verdict is None:
            return
        if verdict.comparison.is_wrong:
            self.wrong_calls += 1
            current.clock.expect_long_check()
            current.add_suspect(
                operator.name,
                EAGER,
                verdict.comparison.error,
                lambda: describing.suspect_for(call, verdict, pending.arguments, pending.device_type, self._source()),
            )
        current.add_checked(operator.name, verdict.comparison.error)

    def _remember_source(self) -> None:
        """Remember the line of each forward operator, which says more of its backward pass than `backward()` does."""
        node = torch_dispatch.newest_autograd_node()
        if node not in self._source_by_autograd_node:
            if len(self._source_by_autograd_node) >= _MOST_SOURCES_KEPT:
                self._source_by_autograd_node.clear()
            self._source_by_autograd_node[node] = self._sources.of_caller()

    def _source(self) -> Source:
        node = torch_dispatch.running_autograd_node()
        if node in self._source_by_autograd_node:
            return self._source_by_autograd_node[node]
        return self._sources.of_caller()


def _looks_wrong(call: checking.Call, kind: Hashable, current: Findings) -> bool:
    """Say whether a call that was passed over is to be checked after all. If it is not, count it."""
    is_finite = all(map(tensors.is_finite, tensors.tensors_in(call.outputs)))
    if not is_finite and current.sampler.takes_after_all((kind, "not finite")):
        return True
    verdict = _spot_check(call, current)
    if verdict is not None and not verdict.comparison.is_wrong:
        current.add_checked(call.operator.name, verdict.comparison.error)
        return False
    if verdict is not None and current.sampler.takes_after_all((kind, "spot check")):
        return True
    current.count(measurements.SAMPLED_OUT)
    return False


def _spot_check(call: checking.Call, current: Findings) -> checking.Verdict | None:
    """Check a few rows of a call. Return None if the budget is spent, or if the call cannot be cut that small."""
    if not current.sampler.takes_spot_checks:
        return None
    part = parts.choose(call.operator, call.arguments, parts.SPOT_CHECK).around_special_values(call.outputs)
    spot = call.cut_to(part)
    elements = max(spot.elements, parts.estimate_elements(spot.operator, spot.arguments))
    if elements > parts.LARGEST_SPOT_CHECK:
        return None
    if elements > _ELEMENTS_OF_A_LONG_CHECK:
        current.clock.expect_long_check()
    current.sampler.count_spot_check(elements)
    return checking.check(spot.copied_to_cpu())


def _can_look_inside(operator: Operator, inputs: list[Any]) -> bool:
    """Say whether a composite operator runs as its parts. It only arrives whole where autograd is off altogether."""
    if not inputs or torch_dispatch.has_other_modes() or not all(map(tensors.is_plain, inputs)):
        return False
    return not torch_dispatch.has_kernel_for_device(operator.function, _device_type(inputs, {}))


def _device_type(inputs: list[Any], arguments: dict[str, Any]) -> str:
    devices = [tensor.device for tensor in inputs]
    if isinstance(arguments.get("device"), torch.device):
        devices.append(arguments["device"])
    device_types = {str(device.type) for device in devices}
    if "meta" in device_types:
        return "meta"
    return min(device_types - {"cpu"}, default="cpu")


def _observe(operator: Operator, device_type: str, current: Findings) -> None:
    if kernel := _ATTENTION_KERNEL.fullmatch(operator.family):
        current.count(measurements.ATTENTION + kernel[1])
    elif operator.family == "safe_softmax":  # only the attention of plain operators calls it
        current.count(measurements.ATTENTION + "math")
    if device_type != "cpu" and torch_dispatch.falls_back_to_cpu(operator.function, device_type):
        current.count(measurements.CPU_FALLBACK + operator.name)
