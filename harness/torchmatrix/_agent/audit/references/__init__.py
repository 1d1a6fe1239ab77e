"""Computes what an operator should give, in float64 on the CPU.

Most operators are their own reference. The modules here define those that the CPU lacks. Each imports only torch, since
a suspect's script may quote it.
"""

from __future__ import annotations

import random
import re
from collections.abc import Callable
from typing import Any

import torch

from ...compat import torch_dispatch
from ..findings import CannotCheckError
from ..operators import Operator
from ..tensors import copy_to_cpu, leaves, widen
from . import ambiguous, attention, fused, recurrent

# By family. Each takes the operator's arguments by name, and returns its outputs, with None for a buffer.
DEFINITIONS: dict[str, Callable[..., list[Any]]] = {
    **attention.DEFINITIONS,
    **fused.DEFINITIONS,
    **recurrent.DEFINITIONS,
}
# What they compute depends on the dtype.
_IN_OWN_DTYPE = re.compile(r"nan_to_num|nextafter|fake_quantize.*|amp_.*|fused_moving_avg.*|histc|histogram.*")
_WITHOUT_ONE_ANSWER = re.compile(
    r"linalg_(eig|eigvals|lu|lu_factor_ex|ldl_factor_ex|lstsq|pinv|matrix_rank)|geqrf|mode|max_unpool[23]d"
)
# They read a buffer whose content each device defines in its own way.
_TIED_TO_DEVICE = re.compile(r"embedding_bag.*backward|ctc_loss_backward|multilabel_margin_loss_backward")
_COMMUNICATION = re.compile(r"_?(c10d|dtensor|symm_mem|fsdp).*")


def require_reference(operator: Operator, device_type: str) -> None:
    """Raise CannotCheckError if the operator has no reference."""
    if _COMMUNICATION.fullmatch(operator.name):
        raise CannotCheckError("it talks to other processes")
    if _WITHOUT_ONE_ANSWER.fullmatch(operator.family):
        raise CannotCheckError("it has more than one right answer")
    if operator.family in DEFINITIONS:
        return
    if _TIED_TO_DEVICE.fullmatch(operator.family) and device_type != "cpu":
        raise CannotCheckError("its inputs mean something else on the CPU")
    if not torch_dispatch.runs_on_cpu(operator.function) and not torch_dispatch.decomposition(operator.function):
        raise CannotCheckError("the CPU has no such operator")


def reference_arguments(operator: Operator, arguments: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of a call's arguments, as its reference takes them."""
    if _IN_OWN_DTYPE.fullmatch(operator.family):
        return dict(copy_to_cpu(arguments))
    widened = {name: widen(value) for name, value in arguments.items()}
    for name in ("half_to_float", "pin_memory", "non_blocking"):
        if widened.get(name):
            widened[name] = False
    if "rms_norm" in operator.family and widened.get("eps", 0) is None:
        widened["eps"] = torch.finfo(torch.promote_types(arguments["input"].dtype, torch.float32)).eps
    return widened


def compute(operator: Operator, arguments: dict[str, Any]) -> list[Any]:
    """Return the outputs for arguments from `reference_arguments`, which may be written to."""
    if definition := DEFINITIONS.get(operator.family):
        with torch.autograd.set_multithreading_enabled(False), torch_dispatch.without_saved_tensor_hooks():
            return leaves(definition(**arguments))
    ambiguous.refuse_undefined_results(operator.family, arguments)
    function = operator.function
    if not operator.family:
        return operator.outputs(arguments, _call_without_drawing(function, arguments))
    if torch_dispatch.has_lost_its_own_kernel(function) or not torch_dispatch.runs_on_cpu(function):
        function = torch_dispatch.decomposition(function) or function
    positional = [value for name, value in arguments.items() if name not in operator.keyword_only]
    by_name = {name: arguments[name] for name in operator.keyword_only}
    return operator.outputs(arguments, function(*positional, **by_name))


def _call_without_drawing(function: Any, arguments: dict[str, Any]) -> Any:
    """Call a custom operator, whose schema need not say that it is random. Take back any number that it draws."""
    if any(isinstance(value, torch.Generator) for value in arguments.values()):
        raise CannotCheckError("it draws random numbers")
    torch_state, python_state = torch.get_rng_state(), random.getstate()
    try:
        returned = function(**arguments)
        if not torch.equal(torch_state, torch.get_rng_state()) or python_state != random.getstate():
            raise CannotCheckError("it draws random numbers")
    finally:
        torch.set_rng_state(torch_state)
        random.setstate(python_state)
    return returned
