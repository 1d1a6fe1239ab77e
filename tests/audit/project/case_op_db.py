"""Samples of torch's own operator database, forward and backward. Each must be clean."""

import itertools

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves

SAMPLES = 6
# They return whatever their memory held, or need a compiler or sparse tensors.
LEFT_OUT = ("empty", "new_empty", "jiterator", "sparse", "resize")
OPERATORS = [operator for operator in op_db if not operator.name.startswith(LEFT_OUT)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int64], ids=str)
@pytest.mark.parametrize("operator", OPERATORS, ids=lambda operator: operator.full_name)
def test_clean_operator(operator, dtype, device):
    if not operator.supports_dtype(dtype, device):
        pytest.skip("it does not take this dtype")
    if (operator.name, dtype) == ("matrix_exp", torch.bfloat16):
        pytest.skip("it is a true suspect: torch gives NaN")
    if "grid_sample" in operator.name and dtype is torch.bfloat16 and device != "cpu":
        pytest.skip("it is a true suspect: a rounded position takes the gradient of the next cell")
    has_gradients = operator.supports_autograd and dtype in operator.supported_backward_dtypes(device)
    samples = operator.sample_inputs_func(operator, device, dtype, has_gradients and dtype.is_floating_point)
    for sample in itertools.islice(samples, 0, 2 * SAMPLES, 2):
        for output in tree_leaves(operator(sample.input, *sample.args, **sample.kwargs)):
            if torch.is_tensor(output) and output.requires_grad and output.layout == torch.strided:
                output.backward(torch.randn_like(output), retain_graph=True)
