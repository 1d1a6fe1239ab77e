from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pytest
import torch
from torch.nn.attention import SDPBackend

from attention import grid, kernels
from attention.kernels import Attention
from support.compiling import compiled
from support.covering import Choice
from support.settings import FULL

_NAMES = ("output", "query gradient", "key gradient", "value gradient")
# A fused kernel may err this many times more than the definition does in the same dtype.
_SLACK = 5


def _results(attention: Attention, tensors: Sequence[Any], upstream: Any) -> list[Any]:
    output = attention(*tensors)
    gradients = torch.autograd.grad(output, tensors, upstream.to(output)) if output.requires_grad else ()
    return [found.detach().cpu().double() for found in (output, *gradients)]


def _by_definition(inputs: grid.Inputs, upstream: Any, dtype: Any) -> list[Any]:
    """On the CPU, so that no fault of the device can widen its own tolerance."""
    tensors = [
        t.detach().to("cpu", dtype).requires_grad_(t.requires_grad) for t in (inputs.query, inputs.key, inputs.value)
    ]
    mask = kernels.additive_mask(inputs, inputs.query.dtype).to("cpu", dtype)
    return _results(lambda query, key, value: kernels.by_definition(query, key, value, mask), tensors, upstream)


@pytest.mark.parametrize("case", grid.chosen(FULL), ids=grid.label)
@pytest.mark.parametrize("kernel", [*kernels.SDPA_BACKENDS, "xformers"])
def test_matches_the_definition(kernel: str, case: Choice, device: str) -> None:
    inputs = grid.inputs(case, device)
    attention = kernels.xformers(inputs) if kernel == "xformers" else kernels.sdpa(kernel, inputs)
    if case["mode"] == "compiled":
        # xformers' dispatch is plain Python, and does not promise to trace as one graph.
        attention = torch.compile(attention) if kernel == "xformers" else compiled(attention)
    dtype = inputs.query.dtype
    upstream = torch.randn(inputs.query.shape).to(dtype)
    actual = _results(attention, (inputs.query, inputs.key, inputs.value), upstream)
    exact, rounded = (_by_definition(inputs, upstream, precision) for precision in (torch.float64, dtype))
    assert len(actual) == len(exact), "the output does not require a gradient"
    for name, got, wanted, plain in zip(_NAMES, actual, exact, rounded):
        assert got.shape == wanted.shape
        error = (got - wanted).abs().max().item()
        tolerance = _SLACK * ((plain - wanted).abs().max().item() + torch.finfo(dtype).eps * wanted.abs().max().item())
        if not error <= tolerance:
            raise AssertionError(
                f"{kernel}: the {name} is off by {error:.3g} from float64, with a tolerance of {tolerance:.3g}"
            )


def test_a_fused_kernel_takes_the_plainest_case(device: str) -> None:
    """Otherwise a build with no fused kernel at all would only skip."""
    inputs = grid.inputs(grid.chosen(False)[0], device)
    if (
        torch.version.hip
        and device != "cpu"
        and not torch.cuda.get_device_properties(0).gcnArchName.startswith(("gfx90a", "gfx94", "gfx95"))
    ):
        pytest.skip("on this AMD architecture, fused attention may be absent or experimental")
    chosen = torch._fused_sdp_choice(inputs.query, inputs.key, inputs.value)
    assert chosen != SDPBackend.MATH.value
