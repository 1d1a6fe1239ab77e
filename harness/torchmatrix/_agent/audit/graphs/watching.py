"""Watches the calls of compiled graphs, and their backward passes. The test's own call is never repeated."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch

from ...._protocol import measurements
from ...._protocol.measurements import COMPILED_GRAPH
from ...._protocol.suspects import COMPILED
from ...compat import torch_compiler, torch_dispatch
from ...compat.torch_compiler import Backend
from .. import findings, tensors
from ..findings import CannotCheckError, Findings
from ..isolation import is_working, require_undisturbed, working_on
from ..sources import SourceFinder
from ..tensors import Tensor
from . import describing, judging, narrowing
from .narrowing import WrongProgram
from .program import CHANGED_INPUT, GRADIENT, OUTPUT, Program, SavedTensor, Slot, Surroundings

_LARGEST_GRAPH = 2**28  # elements of its inputs
_OBSTACLES = {
    r"c10d|distributed": "it talks to other processes",
    r"triton_kernel": "it launches a Triton kernel, which has no float64 form",
    r"\bprint\b|with_effects|\.streams\.": "it has side effects",
}


class CompiledGraph:
    """Stands between torch.compile and one function that a back end has made."""

    def __init__(self, module: Any, backend: Backend, compiled: Callable[..., Any], sources: SourceFinder) -> None:
        self._module = module
        self._backend = backend
        self._compiled = compiled
        self._sources = sources
        self._wrong_in: Findings | None = None  # a graph is cut down once in a test

    def call(self, *args: Any) -> Any:
        __tracebackhide__ = True
        current = findings.current()
        if not current.is_open or is_working() or torch_dispatch.is_tracing() or self._wrong_in is current:
            return self._compiled(*args)
        if not current.sampler.takes_rarely((self, *[value for value in args if type(value) is int])):
            current.count(measurements.SAMPLED_OUT)
            return self._compiled(*args)
        surroundings = Surroundings.now()
        is_transformed = torch_dispatch.is_transformed()
        program = None
        with working_on(COMPILED_GRAPH, current):
            if is_transformed:
                raise CannotCheckError("it ran under vmap, grad or another transform")
            program = self._save(args, surroundings, current)
        edges = [_gradient_edge(value) for value in args]
        outputs = self._compiled(*args)
        if program is not None:
            with working_on(COMPILED_GRAPH, current):
                self._check_forward(program, args, outputs, current)
                self._await_backward(program, edges, outputs)
        return outputs

    def _save(self, args: tuple[Any, ...], surroundings: Surroundings, current: Findings) -> Program | None:
        inputs = tensors.tensors_in(args)
        if not all(map(torch_dispatch.has_values, inputs)):
            return None
        tensors.require_plain(inputs)
        _require_repeatable(self._module, args)
        if tensors.count_elements(inputs) > _LARGEST_GRAPH:
            raise CannotCheckError(f"its inputs have more than {_LARGEST_GRAPH:,} elements")
        for device_type in {tensor.device.type for tensor in inputs} | {"cpu"}:
            require_undisturbed(device_type)
        current.clock.expect_long_check()
        return Program(self._module, [_saved(value) for value in args], surroundings)

    def _check_forward(self, program: Program, args: tuple[Any, ...], outputs: Any, current: Findings) -> None:
        current.clock.expect_long_check()
        actual = {Slot(OUTPUT, place): output for place, output in enumerate(outputs) if torch.is_tensor(output)}
        tensors.require_plain(list(actual.values()))
        actual = tensors.copy_to_cpu(actual)
        for place, saved in enumerate(program.inputs):
            if isinstance(saved, SavedTensor):
                actual[Slot(CHANGED_INPUT, place)] = _present_values(args, place, saved)
        self._check(program, actual, current)

    def _await_backward(self, program: Program, edges: list[Any], outputs: Any) -> None:
        """Have the graph's node in autograd report the gradients that go in and come out."""
        input_nodes = [edge[0] for edge in edges if edge]
        node = None
        output_places = {}  # by the number that autograd gives an output
        for place, output in enumerate(outputs):
            output_node = getattr(output, "grad_fn", None)
            if torch_compiler.is_backward_of_a_graph(output_node) and all(output_node is not n for n in input_nodes):
                node = output_node
                output_places[output.output_nr] = place
        if node is not None:
            input_places = [_place_of(edge, edges) for edge in node.next_functions]
            node.register_hook(functools.partial(self._check_backward, program, input_places, output_places))

    def _check_backward(
        self,
        program: Program,
        input_places: list[int | None],
        output_places: dict[int, int],
        input_gradients: tuple[Any, ...],
        output_gradients: tuple[Any, ...],
    ) -> None:
        current = findings.current()
        if not current.is_open or self._wrong_in is current:
            return
        with working_on(f"{COMPILED_GRAPH}'s gradients", current):
            require_undisturbed(program.device_type)
            current.clock.expect_long_check()
            gradient_by_place = {}
            for number, gradient in enumerate(output_gradients):
                if gradient is not None and number not in output_places:
                    raise CannotCheckError("they come through a view or a changed input")
                if gradient is not None:
                    gradient_by_place[output_places[number]] = tensors.copy_to(gradient, "cpu")
            actual = {}
            for place, gradient in zip(input_places, input_gradients):
                if place is not None and gradient is not None:
                    actual[Slot(GRADIENT, place)] = tensors.copy_to(gradient, "cpu")
            if gradient_by_place:
                self._check(replace(program, output_gradients=gradient_by_place), actual, current)

    def _check(self, program: Program, actual: dict[Slot, Tensor], current: Findings) -> None:
        current.has_used_device_memory |= program.device_type != "cpu"
        verdict = judging.judge(program, actual)
        if verdict is None:
            return
        current.add_checked(COMPILED_GRAPH, verdict.comparison.error)
        if not verdict.comparison.is_wrong:
            return
        self._wrong_in = current
        whole = WrongProgram(program, verdict, self._backend)
        if self._backend.is_torchs_own:
            self._report(whole, current)  # now, while the test's changes to the compiler are still in force
        else:  # the test may count the calls of its own back end
            current.postponed.append(functools.partial(self._report_later, whole, current))

    def _report_later(self, whole: WrongProgram, current: Findings) -> None:
        with working_on(COMPILED_GRAPH, current):
            current.clock.expect_long_check()
            self._report(whole, current)

    def _report(self, whole: WrongProgram, current: Findings) -> None:
        suspect = describing.suspect_for(narrowing.narrow(whole), whole.program, self._sources)
        if not suspect.source:
            suspect = replace(suspect, source=self._sources.of_caller().user)
        current.add_suspect(suspect.operator, COMPILED, suspect.error, lambda: suspect)


def watch_compiled_graphs(sources: SourceFinder) -> None:
    def wrap(module: Any, backend: Backend, compiled: Callable[..., Any]) -> Callable[..., Any]:
        graph = CompiledGraph(module, backend, compiled, sources)

        def call_compiled_graph(*args: Any) -> Any:
            __tracebackhide__ = True
            return graph.call(*args)

        vars(call_compiled_graph).update(getattr(compiled, "__dict__", {}))
        return call_compiled_graph

    torch_compiler.wrap_compiled_graphs(wrap)
    torch_dispatch.hide_from_compiler(CompiledGraph._check_backward)


def _require_repeatable(module: Any, args: tuple[Any, ...]) -> None:
    if not all(isinstance(value, (torch.Tensor, int, float)) for value in args):
        raise CannotCheckError("it takes more than tensors and numbers")
    for part in module.modules():
        if not isinstance(part, torch.fx.GraphModule):
            raise CannotCheckError("it calls a module that has state of its own")
        for pattern, reason in _OBSTACLES.items():
            if re.search(pattern, " ".join(re.findall(r"[\w.]+(?=\()", part.code))):
                raise CannotCheckError(reason)


def _saved(value: Any) -> Any:
    if torch.is_tensor(value):
        return SavedTensor.of(value)
    return value


def _present_values(args: tuple[Any, ...], place: int, saved: SavedTensor) -> Tensor:
    """Return an input's values after the call. Raise CannotCheckError if writing to it has changed another input."""
    values = tensors.copy_to(args[place], "cpu")
    if values.shape == saved.values.shape and (torch.equal(values, saved.values) or values.isnan().any()):
        return values
    address = args[place].untyped_storage().data_ptr()
    if sum(tensor.untyped_storage().data_ptr() == address for tensor in tensors.tensors_in(args)) > 1:
        raise CannotCheckError("it writes to an input that shares memory with another")
    return values


def _gradient_edge(value: Any) -> tuple[Any, int] | None:
    """Return where an input's gradient goes: to the node that made it, or to the leaf itself."""
    if not torch.is_tensor(value) or not value.requires_grad:
        return None
    if value.is_leaf:
        return value, 0
    return value.grad_fn, value.output_nr


def _place_of(next_function: tuple[Any, int], edges: list[Any]) -> int | None:
    node, number = next_function
    target = getattr(node, "variable", node)
    places = [place for place, edge in enumerate(edges) if edge and edge[0] is target and edge[1] == number]
    if len(places) == 1:
        return places[0]
    return None
