"""Chooses the part of a large call that is checked, so that the audit's memory stays bounded."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import torch

from .findings import CannotCheckError
from .operators import Operator
from .tensors import count_elements, is_finite, tensors_in

# Each counts the elements of a call's inputs and outputs together.
_FULL_CHECK = 2**24
LARGEST_CALL = 2**27
SPOT_CHECK = 2**16
LARGEST_SPOT_CHECK = 2**22  # some calls cannot be cut as small as was asked
# For each argument, the dimension that makes the result's rows, and the one that makes its columns.
_MATRIX_PRODUCTS = {
    "mm": ({"self": -2}, {"mat2": -1}),
    "bmm": ({"self": -2}, {"mat2": -1}),
    "addmm": ({"self": -2, "mat1": -2}, {"self": -1, "mat2": -1}),
    "baddbmm": ({"self": -2, "batch1": -2}, {"self": -1, "batch2": -1}),
}
_ALONG_ONE_DIMENSION = ("softmax", "safe_softmax", "log_softmax", "softmax_backward_data", "log_softmax_backward_data")
# Each sample of the batch has its own result.
_BATCHED = {
    "convolution": ("input",),
    "native_layer_norm": ("input",),
    "max_pool2d_with_indices": ("self",),
    "avg_pool2d": ("self",),
}


class Part:
    """The whole call."""

    def of_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return arguments

    def of_outputs(self, outputs: list[Any]) -> list[Any]:
        return outputs

    def around_special_values(self, outputs: list[Any]) -> Part:
        """Return a part of the same size that holds a NaN or an infinity, if the outputs have one."""
        return self


@dataclass
class _Slices(Part):
    """Every n-th slice along one dimension of the result. They include the last, where kernels tend to go wrong."""

    dim_by_argument: dict[str, int]
    output_dim: int
    length: int
    step: int
    included: int = -1  # a position that is among the slices

    def of_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        cut_arguments = dict(arguments)
        for name, dim in self.dim_by_argument.items():
            cut_arguments[name] = self._cut(arguments[name], dim)
        return cut_arguments

    def of_outputs(self, outputs: list[Any]) -> list[Any]:
        return [self._cut(output, self.output_dim) for output in outputs]

    def around_special_values(self, outputs: list[Any]) -> Part:
        for output in outputs:
            if self._has_slices(output, self.output_dim) and not is_finite(output):
                return replace(self, included=_slice_with_special_value(output, self.output_dim))
        return self

    def _has_slices(self, value: Any, dim: int) -> bool:
        return isinstance(value, torch.Tensor) and value.dim() >= max(-dim, 1) and value.shape[dim] == self.length

    def _cut(self, value: Any, dim: int) -> Any:
        if not self._has_slices(value, dim):
            return value
        return torch.ops.aten.slice(value, dim, self.included % self.length % self.step, None, self.step)


def _slice_with_special_value(tensor: Any, dim: int) -> int:
    """Return the position of the first slice that has a NaN, or else an infinity."""
    slices = tensor.movedim(dim, 0).unsqueeze(-1)
    other_dims = list(range(1, slices.dim()))
    largest, smallest = slices.amax(other_dims), slices.amin(other_dims)
    is_special = largest.isnan()
    if not is_special.any():
        is_special = largest.isinf() | smallest.isinf()
    return int(is_special.byte().argmax())


@dataclass
class _Items(Part):
    """Some of the tensors of a foreach operator or a fused optimizer."""

    positions: list[int]
    length: int

    def of_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        cut_arguments = dict(arguments)
        for name, value in arguments.items():
            if isinstance(value, (list, tuple)) and len(value) == self.length:
                cut_arguments[name] = [value[position] for position in self.positions]
        return cut_arguments

    def of_outputs(self, outputs: list[Any]) -> list[Any]:
        return [output for place, output in enumerate(outputs) if place % self.length in self.positions]


def choose(operator: Operator, arguments: dict[str, Any], size: int = _FULL_CHECK) -> Part:
    """Return a part with about `size` elements, or the whole call if it is smaller or cannot be cut."""
    elements = estimate_elements(operator, arguments)
    if elements <= size:
        return Part()
    step = math.ceil(elements / size) | 1  # an odd step meets every lane of a vector
    if operator.name.startswith("aten._foreach_") or operator.family in ("fused_adam", "fused_adamw", "fused_sgd"):
        return _some_items(arguments, size)
    tensors = {name: value for name, value in arguments.items() if isinstance(value, torch.Tensor)}
    if operator.is_pointwise or operator.family in _ALONG_ONE_DIMENSION:
        return _along_longest_dimension(tensors, step, arguments.get("dim"))
    if operator.family in _MATRIX_PRODUCTS:
        return _rows_or_columns(operator, tensors, step)
    if operator.family in _BATCHED and _has_batch(arguments):
        names = _BATCHED[operator.family]
        return _Slices(dict.fromkeys(names, 0), 0, len(arguments[names[0]]), step)
    if "scaled_dot_product" in operator.family and arguments["query"].shape[1] == arguments["key"].shape[1]:
        return _Slices(dict.fromkeys(tensors, 1), 1, arguments["query"].shape[1], step)
    return Part()


def estimate_elements(operator: Operator, arguments: dict[str, Any]) -> int:
    """Estimate how many elements the reference holds at once."""
    elements = count_elements(arguments)
    if "scaled_dot_product" in operator.family:
        return int(elements + 4 * arguments["query"].shape[:-1].numel() * arguments["key"].shape[-2])
    if operator.family in _MATRIX_PRODUCTS:
        left, right = operator.inputs(arguments)[-2:]
        return int(elements + left.shape[:-1].numel() * right.shape[-1])
    return elements


def require_small_enough(elements: int) -> None:
    if elements > LARGEST_CALL:
        raise CannotCheckError(f"it has more than {LARGEST_CALL:,} elements")


def _has_batch(arguments: dict[str, Any]) -> bool:
    return "normalized_shape" not in arguments or arguments["input"].dim() > len(arguments["normalized_shape"])


def _some_items(arguments: dict[str, Any], size: int) -> Part:
    lists = [value for value in arguments.values() if isinstance(value, (list, tuple)) and tensors_in(value)]
    room = size // len(lists)
    positions = []
    for position, tensor in enumerate(lists[0]):
        if tensor.numel() <= room:
            positions.append(position)
            room -= tensor.numel()
    return _Items(positions or [0], len(lists[0]))


def _along_longest_dimension(tensors: dict[str, Any], step: int, whole_dim: int | None) -> Part:
    shape = max((tensor.shape for tensor in tensors.values()), key=torch.Size.numel)
    dims = list(range(-len(shape), 0))
    if whole_dim is not None:
        del dims[whole_dim]
    if not dims:
        return Part()
    dim = max(dims, key=shape.__getitem__)
    return _Slices(dict.fromkeys(tensors, dim), dim, shape[dim], step)


def _rows_or_columns(operator: Operator, tensors: dict[str, Any], step: int) -> Part:
    for_rows, for_columns = _MATRIX_PRODUCTS[operator.family]
    left, right = operator.inputs(tensors)[-2:]
    if left.shape[-2] >= right.shape[-1]:
        return _Slices({**for_rows, **dict.fromkeys(operator.only_written, -2)}, -2, left.shape[-2], step)
    return _Slices({**for_columns, **dict.fromkeys(operator.only_written, -1)}, -1, right.shape[-1], step)
