"""A short way through the audit for the calls of a long loop, once the budget of checks is spent."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from ..compat import torch_dispatch
from . import tensors
from .findings import CannotCheckError, Findings
from .isolation import require_undisturbed
from .operators import Operator
from .tensors import Tensor


def kind_of(operator: Operator, inputs: list[Tensor]) -> Hashable:
    """Return what the calls that are sampled together have in common."""
    return (operator.function, *[(tensor.dtype, tensor.numel().bit_length()) for tensor in inputs[:4]])


def is_routine(operator: Operator, args: tuple[Any, ...], kwargs: dict[str, Any], current: Findings) -> bool:
    """Say whether a call is passed over, and leaves its inputs as they are, so that it can still be checked later."""
    if not current.sampler.is_spent or operator.written or not operator.family or torch_dispatch.has_other_modes():
        return False
    with current.clock.running(), torch_dispatch.without_torch_function():
        return current.sampler.passes_over(kind_of(operator, tensors.tensors_in([args, kwargs])))


def is_plainly_finite(returned: Any, current: Findings) -> bool:
    """Say whether the outputs have no NaN and no infinity. Say no if the test would notice a look at them."""
    with current.clock.running(), torch_dispatch.without_torch_function():
        for output in tensors.tensors_in(returned):
            try:
                require_undisturbed(output.device.type)
            except CannotCheckError:
                return False
            if not tensors.is_plain(output) or not torch_dispatch.has_values(output) or not tensors.is_finite(output):
                return False
    return True
