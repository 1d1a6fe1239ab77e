"""Makes a smaller program out of some of a graph's nodes. What the other nodes computed becomes its input."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch.fx.node import map_aggregate

from ...compat import torch_compiler
from .. import tensors
from .program import Program, SavedTensor


def computing_nodes(program: Program) -> list[Any]:
    nodes = []
    for node in program.module.graph.nodes:
        if node.op in ("call_function", "call_method") and not torch_compiler.changes_global_state(node):
            nodes.append(node)
    return nodes


class _Recorder(torch.fx.Interpreter):  # type: ignore[misc]
    """Runs a graph in eager, and saves what the kept nodes take from the others, at the moment that they take it."""

    def __init__(self, module: Any, kept: set[Any]) -> None:
        super().__init__(module)
        self.kept = kept
        self.taken: dict[Any, Any] = {}
        self.tensor_results: dict[Any, Any] = {}  # as tensors without values

    def run_node(self, node: Any) -> Any:
        if node not in self.kept:
            return super().run_node(node)
        for source in node.all_input_nodes:
            if source not in self.kept and source not in self.taken and source.op != "get_attr":
                self.taken[source] = map_aggregate(self.env[source], _saved)
        value = super().run_node(node)
        self.tensor_results[node] = tensors.map_tensors(lambda tensor: tensor.detach().to("meta"), value)
        return value


def extract(program: Program, nodes: Sequence[Any], keeps_integers: bool) -> Program:
    """Return the program of these nodes. With `keeps_integers`, sizes stay arguments, so that they can be dynamic."""
    recorder = _Recorder(program.module, set(nodes))
    replace(program, output_gradients={}).run(recorder.run)
    graph = torch.fx.Graph()
    inputs: list[Any] = []

    def as_input(value: Any) -> Any:
        if not isinstance(value, SavedTensor) and not (keeps_integers and type(value) is int):
            return value
        inputs.append(value)
        return graph.placeholder(f"input_{len(inputs) - 1}")

    copies = {node: map_aggregate(value, as_input) for node, value in recorder.taken.items()}
    for node in program.module.graph.nodes:
        is_needed_attribute = node.op == "get_attr" and not recorder.kept.isdisjoint(node.users)
        if node in recorder.kept or is_needed_attribute or torch_compiler.changes_global_state(node):
            copies[node] = graph.node_copy(node, copies.__getitem__)
    output_gradients = _add_outputs(graph, program, recorder, copies)
    return Program(torch.fx.GraphModule(program.module, graph), inputs, program.surroundings, output_gradients)


def _add_outputs(graph: Any, program: Program, recorder: _Recorder, copies: dict[Any, Any]) -> dict[int, Any]:
    """Return from the graph whatever other nodes used. Return the gradients to start its backward pass with."""
    (old_output,) = program.module.graph.find_nodes(op="output")
    real_gradients = {old_output.args[0][place]: gradient for place, gradient in program.output_gradients.items()}
    generator = torch.Generator().manual_seed(0)
    outputs: list[Any] = []
    gradients = {}
    for node, result in recorder.tensor_results.items():
        if recorder.kept.issuperset(node.users):
            continue
        for output, example in _tensors_of(copies[node], result):
            if node in real_gradients:
                gradients[len(outputs)] = real_gradients[node]
            elif real_gradients and example.dtype.is_floating_point:
                gradients[len(outputs)] = torch.randn(example.shape, generator=generator).to(example.dtype)
            outputs.append(output)
    graph.output(tuple(outputs))
    return gradients


def _tensors_of(node: Any, result: Any) -> list[tuple[Any, Any]]:
    """Return a node for each tensor in a node's result, with an example of that tensor."""
    if torch.is_tensor(result):
        return [(node, result)]
    pairs = []
    if isinstance(result, list):
        for position, item in enumerate(result):
            if torch.is_tensor(item):
                pairs.append((torch.fx.Proxy(node)[position].node, item))
    return pairs


def _saved(value: Any) -> Any:
    if torch.is_tensor(value):
        return SavedTensor.of(value)
    return value
