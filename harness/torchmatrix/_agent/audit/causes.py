"""Names the likely cause of a wrong result, where it is a known one."""

from __future__ import annotations

import functools
import math
from typing import Any

import torch

from . import checking, references, tensors
from .bounds import Result, is_multiple
from .checking import Call, Verdict
from .tensors import Tensor, dtype_name, is_inexact, map_tensors
from .tolerances import ACCUMULATING, CONVOLUTIONS, MATRIX_PRODUCTS, NORMS, RECURRENT_LAYERS, count_terms

_TF32_BITS = 10
_BFLOAT16_BITS = 7
_FLOAT32_BITS = 23
# Their GPU kernels add with atomics.
_ATOMIC_FAMILIES = ("index_add", "index_reduce", "scatter", "scatter_add", "scatter_reduce", "put", "bincount")
_ROOTS_OF_SQUARES = (*NORMS, "std", "cdist_forward")
# By device type: the settings that allow fewer digits in float32, each for the families that it applies to.
_PRECISION_SETTINGS = {
    "cuda": {"cuda.matmul": MATRIX_PRODUCTS, "cudnn.conv": CONVOLUTIONS, "cudnn.rnn": RECURRENT_LAYERS},
    "cpu": {"mkldnn.matmul": MATRIX_PRODUCTS, "mkldnn.conv": CONVOLUTIONS, "mkldnn.rnn": RECURRENT_LAYERS},
}
_PRECISION_SETTINGS["xpu"] = _PRECISION_SETTINGS["cpu"]


def likely_cause(call: Call, verdict: Verdict, device_type: str) -> str:
    result = verdict.result
    if not is_inexact(result.actual.dtype) or result.actual.shape != result.expected.shape:
        return ""
    index = verdict.comparison.index
    if not result.actual[index].to(result.expected.dtype).isfinite():
        return _overflow(call, result, index)
    return _fewer_digits(call, verdict, device_type) or _accumulation(call, verdict, device_type)


def precision_settings(device_type: str) -> dict[str, str]:
    """Return the values of torch.backends' `fp32_precision` settings, by the part of the name before it."""
    settings = {}
    for name in _PRECISION_SETTINGS.get(device_type, ()):
        owner: Any = functools.reduce(
            lambda parent, child: getattr(parent, child, None), name.split("."), torch.backends
        )
        if hasattr(owner, "fp32_precision"):
            settings[name] = owner.fp32_precision
    return settings


def _overflow(call: Call, result: Result, index: tuple[int, ...]) -> str:
    largest = torch.finfo(result.actual.dtype).max
    size = float(result.expected[index].abs())
    advice = f"{dtype_name(result.actual.dtype)} ends at {largest:.5g}. Use a wider dtype, or scale the values."
    if largest < size < math.inf:
        return f"Overflow: {advice}"
    if call.operator.family in _ROOTS_OF_SQUARES and math.sqrt(largest) < size < math.inf:
        return f"Overflow of the squares that it adds up: {advice}"
    return ""


def _fewer_digits(call: Call, verdict: Verdict, device_type: str) -> str:
    if verdict.result.tolerance.dtype not in (torch.float32, torch.complex64):
        return ""
    family, error = call.operator.family, verdict.comparison.error
    for name, value in precision_settings(device_type).items():
        if not _PRECISION_SETTINGS[device_type][name].fullmatch(family):
            continue
        remedy = f'`torch.backends.{name}.fp32_precision = "ieee"` switches that off.'
        if value == "tf32" and error < _largest_error_with(_TF32_BITS):
            return f"TF32, which keeps 10 of float32's 23 bits of each input. {remedy}"
        if value == "bf16" and error < _largest_error_with(_BFLOAT16_BITS):
            return f"Reduced precision: float32 inputs are rounded to bfloat16. {remedy}"
    if error < _largest_error_with(_TF32_BITS) and _follows_from_rounded_inputs(call, verdict, _TF32_BITS):
        return "TF32: the result is that of inputs which keep 10 of float32's 23 bits."
    if error < _largest_error_with(_BFLOAT16_BITS) and _follows_from_rounded_inputs(call, verdict, _BFLOAT16_BITS):
        return "Reduced precision: the result is that of inputs which were rounded to bfloat16."
    return ""


def _largest_error_with(bits: int) -> float:
    return float(4 * 2 ** (_FLOAT32_BITS - bits))


def _follows_from_rounded_inputs(call: Call, verdict: Verdict, bits: int) -> bool:
    """Say whether most of the error goes once the reference gets the matrices with fewer bits too."""
    actual = verdict.result.actual.double()
    distance = (actual - verdict.result.expected).norm()
    for rounds_to_nearest in (True, False):
        shorten = functools.partial(_with_fewer_bits, bits=bits, rounds_to_nearest=rounds_to_nearest)
        arguments = references.reference_arguments(call.operator, map_tensors(shorten, call.arguments))
        expected = checking.expected_outputs_of(call, arguments)[verdict.place]
        if (actual - expected).norm() < distance / 3:
            return True
    return False


def _with_fewer_bits(tensor: Tensor, bits: int, rounds_to_nearest: bool) -> Tensor:
    if tensor.dtype != torch.float32 or tensor.dim() < 2:
        return tensor
    step = 1 << (_FLOAT32_BITS - bits)
    pattern = tensor.contiguous().view(torch.int32)
    if rounds_to_nearest:
        pattern = pattern + step // 2
    return (pattern & -step).view(torch.float32)


def _accumulation(call: Call, verdict: Verdict, device_type: str) -> str:
    family, result = call.operator.family, verdict.result
    is_half_precision = tensors.is_half_precision(result.tolerance.dtype)
    may_accumulate = ACCUMULATING.fullmatch(family) or family.endswith("norm_backward")
    terms = count_terms(call.operator, call.operator.inputs(call.arguments), result.actual)
    # Each addition errs by half an epsilon at most.
    if verdict.comparison.error > terms / 2 or _is_off_by_one_factor(result):
        return ""
    name = dtype_name(result.tolerance.dtype)
    if may_accumulate or family in ("sum", "mean"):
        cause = f"Accumulation in {name}: each partial sum of many terms is rounded."
        if is_half_precision:
            cause = f"Reduced-precision accumulation: the terms are added up in {name}. Do this step in float32."
        if device_type != "cpu" and family in _ATOMIC_FAMILIES:
            cause += " The kernel adds with atomics, so the result also changes from run to run."
        return cause
    if is_half_precision and device_type == "cuda" and MATRIX_PRODUCTS.fullmatch(family):
        setting = {"float16": "allow_fp16"}.get(name, "allow_bf16")
        return (
            f"Reduced-precision accumulation: partial products may be added up in {name}. "
            f"`torch.backends.cuda.matmul.{setting}_reduced_precision_reduction = False` switches that off."
        )
    return ""


def _is_off_by_one_factor(result: Result) -> bool:
    """Say whether unlike values are all wrong by the same share, which rounding does not do."""
    expected = result.expected
    if expected.is_complex() or expected.std() < 0.25 * expected.abs().mean() or expected.unique().numel() < 8:
        return False
    return is_multiple(result.actual, expected, share=0.25)
