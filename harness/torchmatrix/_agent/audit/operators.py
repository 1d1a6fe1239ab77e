"""What the audit knows of an operator from its schema and its name."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from typing import Any

import torch

from ..compat import torch_dispatch
from .tensors import Tensor, leaves, tensors_in

# They compute no values.
_NOTHING_TO_CHECK = re.compile(
    r"(new_)?empty.*|_?resize.*|set|_unsafe_view|_reshape_alias|lift_fresh.*|record_stream|_?pin_memory|"
    r"_efficientzerotensor|_cudnn_init_dropout_state|_cudnn_rnn_flatten_weight|unsafe_(split.*|chunk)"
)
_NAMESPACES_WITHOUT_VALUES = ("profiler", "prim", "inductor", "streams", "debug_mode_ops")
_BATCH_NORMS = ("native_batch_norm", "cudnn_batch_norm", "miopen_batch_norm")


@dataclass(frozen=True)
class Operator:
    function: Any
    name: str  # such as `aten.add_`
    family: str  # such as `add`, for `add_` and `_foreach_add` too. Empty outside aten
    defaults: dict[str, Any]  # of every parameter, in order. None where there is no default
    keyword_only: tuple[str, ...]
    written: tuple[str, ...]  # the parameters that it writes to
    only_written: tuple[str, ...]  # those that it does not read
    returns_one_tensor: bool
    computes_values: bool
    is_composite: bool  # it is defined in other operators
    is_random: bool
    is_pointwise: bool

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """Return a call's arguments by name."""
        return {**self.defaults, **dict(zip(self.defaults, args)), **kwargs}

    def inputs(self, arguments: dict[str, Any]) -> list[Tensor]:
        return tensors_in([value for name, value in arguments.items() if name not in self.only_written])

    def outputs(self, arguments: dict[str, Any], returned: Any) -> list[Any]:
        """Return what a call returned, followed by whatever else it wrote to."""
        outputs = []
        if returned is not None:
            outputs = leaves(returned)
        returned_ids = set(map(id, outputs))
        for name in self.written:
            outputs += [tensor for tensor in tensors_in(arguments[name]) if id(tensor) not in returned_ids]
        return outputs


@functools.cache
def operator_for(function: Any) -> Operator:
    schema = torch_dispatch.schema(function)
    namespace, _, short_name = schema.name.partition("::")
    family = ""
    if namespace == "aten":
        family = short_name.removeprefix("_foreach_").strip("_")
    written = [each.name for each in schema.arguments if each.alias_info and each.alias_info.is_write]
    only_written = [each.name for each in schema.arguments if each.is_out]
    if family in _BATCH_NORMS:  # their schemas do not say so
        written += ["running_mean", "running_var"]
    if family in ("copy", "fill", "zero") and "self" in written:
        only_written.append("self")
    computes_nothing = (
        namespace in _NAMESPACES_WITHOUT_VALUES
        or function.is_view
        or torch.Tag.inplace_view in function.tags
        or (namespace == "aten" and _NOTHING_TO_CHECK.fullmatch(short_name.rstrip("_")))
        or not (written or any("Tensor" in str(each.type) for each in schema.returns))
    )
    return Operator(
        function,
        name=f"{namespace}.{short_name}",
        family=family,
        defaults={each.name: each.default_value for each in schema.arguments},
        keyword_only=tuple(each.name for each in schema.arguments if each.kwarg_only),
        written=tuple(written),
        only_written=tuple(only_written),
        returns_one_tensor=[str(each.type) for each in schema.returns] == ["Tensor"],
        computes_values=not computes_nothing,
        is_composite=torch_dispatch.is_composite(function),
        is_random=torch.Tag.nondeterministic_seeded in function.tags,
        is_pointwise=torch.Tag.pointwise in function.tags or family in ("to_copy", "copy", "fill", "zero"),
    )


def draws_random_numbers(operator: Operator, arguments: dict[str, Any]) -> bool:
    """Say whether this call does. Attention and recurrent layers only do so for their dropout."""
    if "dropout_p" in arguments:
        return bool(arguments["dropout_p"])
    if "dropout" in arguments and "train" in arguments:
        return bool(arguments["dropout"] and arguments["train"])
    return operator.is_random
