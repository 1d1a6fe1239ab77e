"""How large an error each kind of operator may make."""

from __future__ import annotations

import math
import re
from typing import Any

from .bounds import FULL_PRECISION_ERROR, Tolerance, typical_size
from .operators import Operator
from .tensors import Tensor, coarsest_dtype, count_elements, is_half_precision, is_inexact

# A half-precision kernel computes in float32, and rounds once or twice.
_HALF_PRECISION_ERROR = 4.0
_LARGEST_ACCUMULATION_ERROR = 32.0
# Each addition errs by half an epsilon at most, and with like terms always to one side.
_LARGEST_ERROR_OF_LIKE_TERMS = 512.0  # TF32 must stay well above this
_LARGEST_ERROR_OF_A_PLAIN_SUM = 8192.0  # 0.1% in float32
# The CPU adds a norm's squares one after another in float32, so the error grows with their number, and not its root.
NORMS = ("linalg_vector_norm", "norm", "dist")
_NORM_ERROR_OF_A_TERM = 1 / 256
_LARGEST_NORM_ERROR = 50_000.0  # 0.6% in float32

# Kernels that may add their terms up in the tensor's own dtype.
ACCUMULATING = re.compile(
    r"index_(add|put|put_impl|reduce)|unsafe_index_put|put|scatter(_add|_reduce)?|cum(sum|prod)|logcumsumexp|prod|"
    r"embedding.*backward|embedding_bag.*|.*(pool|pad|upsample|sampler|unfold).*backward.*|col2im|addbmm|trace"
)
# They get no allowance for that, since a program chooses their dtype, and devices differ in how they add.
_SCATTERED_SUMS = ("index_add", "index_reduce", "scatter_add", "scatter_reduce")
_NORM_BACKWARD = re.compile(r".*norm_backward")
MATRIX_PRODUCTS = re.compile(r"(add|badd|addb|b|scaled_|grouped_)?mm|addmm_activation|(add)?mv|v?dot|linear|matmul")
CONVOLUTIONS = re.compile(r".*conv(olution|[123]d|_).*")
RECURRENT_LAYERS = re.compile(r".*(rnn|lstm|gru).*")
# Algorithms that mix all elements, such as Winograd's convolution or a factorisation.
_NORMWISE = re.compile(
    rf"{CONVOLUTIONS.pattern}|{RECURRENT_LAYERS.pattern}|fft_.*|linalg_(?!vector_norm|cross).*|.*cholesky.*|"
    r"triangular_solve|ormqr|geqrf|.*attention.*|transformer_encoder.*|.*cdist.*|euclidean_dist"
)
# Long chains of steps, each of which rounds to the dtype.
_MANY_STEPS = re.compile(
    rf"{RECURRENT_LAYERS.pattern}|linalg_(?!vector_norm|cross).*|native_multi_head_attention|transformer_encoder.*|"
    r".*ctc_loss.*|special_.*|i?gammac?|polygamma|grid_sampler.*|upsample.*|affine_grid.*"
)
# They compute positions in float32, so their error grows with the picture's size.
_RESAMPLING = re.compile(r"upsample.*|grid_sampler.*")
# They add a small term to 1, as in `log(1 + x)` or `1 + erf(x)`, and are only accurate against that 1.
_ACCURATE_AGAINST_ONE = re.compile(
    r"log_softmax|logsumexp|logcumsumexp|logaddexp2?|binary_cross_entropy(_with_logits)?|soft_margin_loss|"
    r"log_sigmoid_forward|softplus|logit|lgamma|ctc_loss"
)
_ACCURATE_AGAINST_FIRST_INPUT = re.compile(r"(gelu|mish|silu|elu|celu|softplus|hardswish|glu)(_backward)?")
# Each element is a difference of two terms of the size of its first input, which move together when that is rounded.
_CANCELS_FIRST_INPUT = re.compile(rf"{_ACCURATE_AGAINST_FIRST_INPUT.pattern}|log_softmax_backward_data")


def tolerance_for(operator: Operator, arguments: dict[str, Any], output: Tensor, place: int) -> Tolerance:
    """Return the tolerance of one of a call's outputs."""
    family = operator.family
    inputs = operator.inputs(arguments)
    dtype = _working_dtype(operator, inputs, output)
    terms = count_terms(operator, inputs, output)
    accumulates = ACCUMULATING.fullmatch(family) or (_NORM_BACKWARD.fullmatch(family) and place > 0)
    if not is_half_precision(dtype):
        allowed_error = max(FULL_PRECISION_ERROR, math.sqrt(terms), min(terms / 2, _LARGEST_ERROR_OF_LIKE_TERMS))
        if accumulates or family in ("sum", "mean"):
            allowed_error = max(allowed_error, min(terms / 2, _LARGEST_ERROR_OF_A_PLAIN_SUM))
        if family in NORMS:
            allowed_error = max(allowed_error, min(terms * _NORM_ERROR_OF_A_TERM, _LARGEST_NORM_ERROR))
        if _RESAMPLING.fullmatch(family):
            allowed_error = max(allowed_error, *output.shape[2:], *inputs[0].shape[2:])
    elif accumulates and family not in _SCATTERED_SUMS:
        allowed_error = min(_HALF_PRECISION_ERROR + 2 * math.sqrt(terms), _LARGEST_ACCUMULATION_ERROR)
    else:
        allowed_error = _HALF_PRECISION_ERROR
    if not family or _MANY_STEPS.fullmatch(family):
        allowed_error *= 4
    least_scale = 0.0
    if _ACCURATE_AGAINST_ONE.fullmatch(family):
        least_scale = 1.0
    elif _ACCURATE_AGAINST_FIRST_INPUT.fullmatch(family):
        least_scale = typical_size(inputs[0])
    cancelling_terms = None
    if _CANCELS_FIRST_INPUT.fullmatch(family) and not is_half_precision(dtype) and inputs[0].shape == output.shape:
        cancelling_terms = inputs[0]
    is_normwise = not family or bool(_NORMWISE.fullmatch(family))
    return Tolerance(dtype, allowed_error, least_scale, is_normwise, cancelling_terms)


def count_terms(operator: Operator, inputs: list[Tensor], output: Tensor) -> int:
    """Estimate from above how many terms are added up for one element."""
    if operator.is_pointwise or not inputs:
        return 1
    if CONVOLUTIONS.fullmatch(operator.family) and inputs[0].dim() > 1:
        return int(inputs[0].numel() // max(1, inputs[0].shape[1]))
    longest_side = max(max(tensor.shape, default=1) for tensor in inputs)
    return int(max(longest_side, count_elements(inputs) // max(1, output.numel())))


def _working_dtype(operator: Operator, inputs: list[Tensor], output: Tensor) -> Any:
    """Return the dtype whose rounding the output may show. A float32 result can come from half-precision steps."""
    if operator.is_pointwise and is_inexact(output.dtype) and not operator.written:
        return output.dtype
    dtypes = [tensor.dtype for tensor in inputs if tensor.element_size() > 1]  # float8 is only stored
    return coarsest_dtype([output.dtype, *dtypes])
