"""Records the operators that some code runs, so that they can be run again without that code and its side effects."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch

from ..compat import torch_dispatch
from . import tensors
from .findings import CannotCheckError
from .operators import operator_for
from .tensors import Tensor

_MOST_STEPS = 200
_MOST_ELEMENTS = 2**24


@dataclass(frozen=True)
class _Variable:
    number: int


@dataclass(frozen=True)
class _Constant:
    values: Tensor  # on the CPU
    device: Any


@dataclass(frozen=True)
class _Step:
    function: Any
    arguments: Any  # positional and by name, with a _Variable or a _Constant for each tensor
    results: list[_Variable]


class Tape:
    def __init__(self, inputs: tuple[Any, ...]) -> None:
        self.obstacle = ""
        self._steps: list[_Step] = []
        self._tensors: list[Tensor] = []  # by their variable's number. Holding them keeps their ids apart
        self._variable_by_id: dict[int, _Variable] = {}
        self._inputs = [self._define(tensor) for tensor in inputs if torch.is_tensor(tensor)]
        self._outputs: list[Any] = []
        self._elements = 0

    def add(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], returned: Any) -> None:
        if self.obstacle:
            return
        results = tensors.tensors_in(returned)
        self._elements += tensors.count_elements(results)
        if len(self._steps) >= _MOST_STEPS or self._elements > _MOST_ELEMENTS:
            self._give_up("its forward pass is too long")
        elif torch_dispatch.is_higher_order(function) or not operator_for(function).family:
            if not all(id(tensor) in self._variable_by_id for tensor in results):
                self._give_up("its forward pass has a kernel of its own")
        else:
            arguments = torch_dispatch.tree_map(self._refer_to, (args, kwargs))
            self._steps.append(_Step(function, arguments, [self._define(tensor) for tensor in results]))

    def finish(self, outputs: list[Any]) -> None:
        """Note what the code returned, and let go of its tensors."""
        if self.obstacle:
            raise CannotCheckError(self.obstacle)
        self._outputs = [self._refer_to(output) for output in outputs]
        self._give_up("")

    def replay(self, *inputs: Tensor) -> list[Any]:
        """Run the operators on other input tensors. Autograd follows every step."""
        values = dict(zip(self._inputs, inputs))

        def value_of(item: Any) -> Any:
            if isinstance(item, _Variable):
                return values[item]
            if isinstance(item, _Constant):
                return item.values.to(item.device, copy=True)
            return item

        for step in self._steps:
            args, kwargs = torch_dispatch.tree_map(value_of, step.arguments)
            function = step.function
            if function is torch.ops.aten.detach.default:
                function = torch.ops.aten.alias.default
            values.update(zip(step.results, tensors.tensors_in(function(*args, **kwargs))))
        return [value_of(output) for output in self._outputs]

    def _define(self, tensor: Tensor) -> _Variable:
        self._variable_by_id[id(tensor)] = _Variable(len(self._tensors))
        self._tensors.append(tensor)
        return self._variable_by_id[id(tensor)]

    def _refer_to(self, value: Any) -> Any:
        if not torch.is_tensor(value):
            return value
        if id(value) in self._variable_by_id:
            return self._variable_by_id[id(value)]
        return _Constant(tensors.copy_to(value, "cpu"), value.device)

    def _give_up(self, obstacle: str) -> None:
        self.obstacle = obstacle
        self._tensors.clear()
        self._variable_by_id.clear()
