"""Recognises the calls whose result torch leaves undefined."""

from __future__ import annotations

import math
from typing import Any

import torch

from ..findings import CannotCheckError

_DIVISIONS = ("div", "floor_divide", "remainder", "fmod")


def refuse_undefined_results(family: str, arguments: dict[str, Any]) -> None:
    """Raise CannotCheckError where any result is right."""
    refuse_fatal_division(family, arguments)
    if family.startswith("native_layer_norm") and math.prod(arguments["normalized_shape"]) == 1:
        raise CannotCheckError("it normalises single elements, which leaves only rounding errors")
    if family in ("pdist_backward", "cdist_backward") and arguments["p"] == math.inf:
        raise CannotCheckError("it looks for the differences that equal a rounded distance")
    if family == "to_copy" and arguments["dtype"] is not None:
        _refuse_cast_out_of_range(arguments["self"], arguments["dtype"])
    if family == "copy" and isinstance(arguments["src"], torch.Tensor):
        _refuse_cast_out_of_range(arguments["src"], arguments["self"].dtype)


def refuse_fatal_division(family: str, arguments: dict[str, Any]) -> None:
    """Raise CannotCheckError where the CPU's kernel would end the process."""
    if family in _DIVISIONS and _divides_lowest_integer_by_minus_one(arguments):
        raise CannotCheckError("its integer quotient may overflow")


def writes_an_element_twice(family: str, arguments: dict[str, Any]) -> bool:
    """Say whether a scatter that does not add has repeated indices, so that any one of the writes may win."""
    if arguments.get("accumulate") or arguments.get("reduce"):
        return False
    if family not in ("index_put", "index_put_impl", "unsafe_index_put", "scatter", "index_copy", "put"):
        return False
    positions = torch.arange(arguments["self"].numel()).view(arguments["self"].shape)
    if family == "scatter":
        written = positions.gather(arguments["dim"], arguments["index"])
    elif family == "index_copy":
        written = positions.index_select(arguments["dim"], arguments["index"])
    elif family == "put":
        written = positions.take(arguments["index"])
    else:
        written = torch.ops.aten.index(positions, arguments["indices"])
    return bool(written.unique().numel() < written.numel())


def _divides_lowest_integer_by_minus_one(arguments: dict[str, Any]) -> bool:
    dividend, divisor = arguments.get("self"), arguments.get("other")
    if not isinstance(dividend, torch.Tensor) or dividend.dtype not in (torch.int32, torch.int64):
        return False
    return bool(((dividend == torch.iinfo(dividend.dtype).min) & (divisor == -1)).any())


def _refuse_cast_out_of_range(source: Any, dtype: Any) -> None:
    if not source.dtype.is_floating_point or dtype.is_floating_point or dtype.is_complex or dtype == torch.bool:
        return
    limits = torch.iinfo(dtype)
    if not ((source > limits.min - 1.0) & (source < limits.max + 1.0)).all():
        raise CannotCheckError("it casts a float that the integer dtype cannot hold")
