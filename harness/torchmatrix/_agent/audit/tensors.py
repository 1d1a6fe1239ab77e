"""Copies and describes the tensors among an operator's arguments and results."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch

from ..compat import torch_dispatch
from .findings import CannotCheckError

Tensor = Any


def leaves(value: Any) -> list[Any]:
    """Return what nested lists, tuples and dictionaries hold, in order."""
    if isinstance(value, dict):
        value = list(value.values())
    if not isinstance(value, (list, tuple)):
        return [value]
    items = []
    for item in value:
        if isinstance(item, (dict, list, tuple)):
            items += leaves(item)
        else:
            items.append(item)
    return items


def tensors_in(value: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, torch.Tensor)]


def map_tensors(function: Callable[[Tensor], Any], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, dict):
        return {name: map_tensors(function, item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [map_tensors(function, item) for item in value]
    return value


def count_elements(value: Any) -> int:
    return sum(tensor.numel() for tensor in tensors_in(value))


def is_inexact(dtype: Any) -> bool:
    return bool(dtype.is_floating_point or dtype.is_complex)


def is_half_precision(dtype: Any) -> bool:
    """Say whether a float dtype has 16 bits or fewer, or a complex dtype has in each part."""
    return bool(torch.finfo(dtype).bits <= 16 or dtype == torch.complex32)


def is_plain(tensor: Tensor) -> bool:
    if torch_dispatch.is_subclass_with_own_operators(tensor):
        return False
    return tensor.layout == torch.strided and not tensor.is_nested and not tensor.is_quantized


def require_plain(tensors: list[Tensor]) -> None:
    if not all(map(is_plain, tensors)):
        raise CannotCheckError("its tensors are sparse, nested, quantized or of a subclass")


def span(tensor: Tensor) -> int:
    """Return how many elements of its storage lie from the tensor's first one to its last."""
    if not tensor.numel():
        return 0
    return 1 + int(sum((size - 1) * stride for size, stride in zip(tensor.shape, tensor.stride())))


def copy_to(tensor: Tensor, device: Any) -> Tensor:
    """Copy a tensor with its strides, unless it is a thin slice. This needs no spare memory on its own device."""
    tensor = tensor.detach().resolve_conj().resolve_neg()
    if not tensor.numel() or span(tensor) > 4 * tensor.numel() + 1024:
        return tensor.to(device, copy=True)
    memory = tensor.as_strided((span(tensor),), (1,)).to(device, copy=True)
    return memory.as_strided(tensor.shape, tensor.stride())


def copy_to_cpu(value: Any) -> Any:
    return map_tensors(lambda tensor: copy_to(tensor, "cpu"), value)


def widest(dtype: Any) -> Any:
    if dtype.is_complex:
        return torch.complex128
    if dtype.is_floating_point:
        return torch.float64
    return dtype


def widen(value: Any) -> Any:
    """Return a copy of an argument as the reference takes it: on the CPU, with float64 for each float dtype."""
    if isinstance(value, torch.Tensor):
        return value.to("cpu", widest(value.dtype), copy=True)
    if isinstance(value, torch.dtype):
        return widest(value)
    if isinstance(value, torch.device):
        return torch.device("cpu")
    if isinstance(value, (list, tuple)):
        return [widen(item) for item in value]
    return value


def coarsest_dtype(dtypes: list[Any]) -> Any:
    """Return the float dtype with the fewest digits, or float64 if there is none."""
    inexact_dtypes = [dtype for dtype in dtypes if is_inexact(dtype)]
    return max(inexact_dtypes, key=lambda dtype: torch.finfo(dtype).eps, default=torch.float64)


def is_finite(tensor: Tensor) -> bool:
    """Say whether the tensor has no NaN and no infinity, without making another of its size."""
    if not tensor.dtype.is_floating_point or not tensor.numel() or tensor.element_size() == 1:
        return True
    return math.isfinite(tensor.amax()) and math.isfinite(tensor.amin())


def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def describe(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"{dtype_name(value.dtype)}{list(value.shape)} with strides {list(value.stride())} on {value.device}"
    if isinstance(value, (list, tuple)) and len(tensors_in(value)) > 3:
        return f"{len(value)} tensors, the first {describe(tensors_in(value)[0])}"
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(describe, value))}]"
    return repr(value)
