"""A graph with copies of its inputs, which can be run again without touching the test's tensors."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

from ...compat import torch_dispatch
from .. import tensors
from ..tensors import Tensor

OUTPUT = "output"
CHANGED_INPUT = "changed input"
GRADIENT = "the gradient of input"


class Slot(NamedTuple):
    """Names one of the tensors that a run gives."""

    kind: str
    place: int

    def __str__(self) -> str:
        return f"{self.kind} {self.place}"


@dataclass(frozen=True)
class SavedTensor:
    values: Tensor  # on the CPU
    device: Any
    requires_grad: bool
    is_leaf: bool

    @classmethod
    def of(cls, tensor: Tensor) -> SavedTensor:
        return cls(tensors.copy_to(tensor, "cpu"), tensor.device, tensor.requires_grad, tensor.is_leaf)

    def describe(self) -> str:
        return tensors.describe(self.values).replace(" on cpu", f" on {self.device}")

    def restored(self, in_float64: bool) -> Tensor:
        if in_float64:
            return tensors.widen(self.values).requires_grad_(self.requires_grad)
        return tensors.copy_to(self.values, self.device).requires_grad_(self.requires_grad)


@dataclass(frozen=True)
class Surroundings:
    """The global state in which a graph was called."""

    is_grad_enabled: bool
    autocast_dtypes: dict[str, Any]  # by device type, where autocast is on

    @classmethod
    def now(cls) -> Surroundings:
        device_types = filter(torch.is_autocast_enabled, torch_dispatch.DEVICE_TYPES)
        return cls(torch.is_grad_enabled(), {name: torch.get_autocast_dtype(name) for name in device_types})

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(torch.set_grad_enabled(self.is_grad_enabled))
            for device_type, dtype in self.autocast_dtypes.items():
                stack.enter_context(torch.autocast(device_type, dtype, cache_enabled=False))
            yield


@dataclass(frozen=True)
class Program:
    module: Any
    inputs: list[Any]  # a SavedTensor in the place of each tensor
    surroundings: Surroundings
    output_gradients: dict[int, Tensor] = field(default_factory=dict)  # by the output's place. Empty for no backward

    @property
    def saved_tensors(self) -> list[SavedTensor]:
        return [value for value in self.inputs if isinstance(value, SavedTensor)]

    @property
    def device_type(self) -> str:
        device_types = {saved.device.type for saved in self.saved_tensors} - {"cpu"}
        return str(min(device_types, default="cpu"))

    def run(self, function: Callable[..., Any], in_float64: bool = False) -> dict[Slot, Tensor]:
        """Call the graph, or a compiled form of it, on fresh copies of the inputs. Return its results on the CPU."""
        with _leaving_no_trace(self.device_type):
            leaves, arguments = self._fresh_inputs(in_float64)
            versions = {place: torch_dispatch.version(arguments[place]) for place in leaves}
            with self.surroundings.restored():
                outputs = function(*arguments)
            results = {Slot(OUTPUT, place): output for place, output in enumerate(outputs) if torch.is_tensor(output)}
            for place, version in versions.items():
                if torch_dispatch.version(arguments[place]) != version:
                    results[Slot(CHANGED_INPUT, place)] = arguments[place]
            if self.output_gradients:
                results = self._gradients(outputs, leaves)
            return dict(tensors.copy_to_cpu(results))

    def _fresh_inputs(self, in_float64: bool) -> tuple[dict[int, Tensor], list[Any]]:
        leaves = {}
        arguments = list(self.inputs)
        for place, saved in enumerate(self.inputs):
            if isinstance(saved, SavedTensor):
                leaves[place] = arguments[place] = saved.restored(in_float64)
                if not saved.is_leaf:  # the graph may write to it, which autograd does not allow of a leaf
                    with torch.enable_grad():
                        arguments[place] = leaves[place].clone()
        return leaves, arguments

    def _gradients(self, outputs: Any, leaves: dict[int, Tensor]) -> dict[Slot, Tensor]:
        roots, root_gradients = [], []
        for place, gradient in self.output_gradients.items():
            if outputs[place].requires_grad:
                roots.append(outputs[place])
                root_gradients.append(tensors.copy_to(gradient, outputs[place].device).to(outputs[place].dtype))
        wanted = {place: leaf for place, leaf in leaves.items() if leaf.requires_grad}
        if not roots or not wanted:
            return {}
        gradients = torch.autograd.grad(roots, list(wanted.values()), root_gradients, allow_unused=True)
        return {Slot(GRADIENT, place): each for place, each in zip(wanted, gradients) if each is not None}


@contextlib.contextmanager
def _leaving_no_trace(device_type: str) -> Iterator[None]:
    """Keep a run from the test's random numbers and its hooks on saved tensors, as in checkpointing."""
    devices = []
    if device_type != "cpu":
        devices.append(getattr(torch, device_type).current_device())
    with contextlib.ExitStack() as stack:
        stack.enter_context(torch.random.fork_rng(devices, device_type=device_type.replace("cpu", "cuda")))
        stack.enter_context(torch.autograd.set_multithreading_enabled(False))
        stack.enter_context(torch_dispatch.without_saved_tensor_hooks())
        stack.callback(_restore_autocast_nesting, _autocast_nesting())
        yield


def _autocast_nesting() -> int:
    torch.autocast_increment_nesting()
    return int(torch.autocast_decrement_nesting())


def _restore_autocast_nesting(depth: int) -> None:
    """Leave the autocast regions that a graph entered before it raised."""
    while _autocast_nesting() > depth:
        torch.autocast_decrement_nesting()
