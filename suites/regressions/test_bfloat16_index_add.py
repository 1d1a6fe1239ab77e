"""`both a fallback and a decomp for same op: aten.index_add.default`, reported from an NVIDIA and an Intel GPU.

https://github.com/pytorch/pytorch/issues/179418
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pytest
import torch
from torch.nn import functional

from support import compat
from support.compiling import compiled


def _assert_trains_alike(actual: Sequence[Any], expected: Sequence[Any]) -> None:
    for got, wanted in zip(actual, expected):
        error = (got.float() - wanted.float()).norm() / wanted.float().norm()
        assert error < 8 * torch.finfo(torch.bfloat16).eps, f"relative error {error:.3g}"


def _stochastic_depth(x: Any, weight: Any, scale: Any) -> Any:
    kept = torch.randperm(x.shape[0], device=x.device)[: x.shape[0] // 2]
    branch = functional.linear(functional.layer_norm(x[kept], x.shape[-1:]), weight) * scale
    return x.index_add(0, kept, branch, alpha=2)


@pytest.mark.parametrize(
    "shape", [(4, 17, 32), pytest.param((16, 197, 256), marks=pytest.mark.full)], ids=["small", "as_reported"]
)
def test_vit_blocks_with_stochastic_depth(shape: tuple[int, int, int], device: str) -> None:
    width = shape[-1]
    x = torch.randn(shape).to(device, torch.bfloat16).requires_grad_()
    weights = (torch.randn(4, width, width) / width**0.5).to(x).requires_grad_()
    scales = torch.rand(4, width).to(x).requires_grad_()

    def train(block: Any) -> list[Any]:
        torch.manual_seed(1)
        hidden = x
        for weight, scale in zip(weights, scales):
            hidden = block(hidden, weight, scale)
        return [hidden, *torch.autograd.grad(hidden.float().square().sum(), (x, weights, scales))]

    with compat.eager_random_numbers():  # so that both pick the same subsets
        _assert_trains_alike(train(compiled(_stochastic_depth)), train(_stochastic_depth))


def _relative_shift(scores: Any) -> Any:
    """Shift the scores as XLNet does. The gradient of index_select is an index_add."""
    batch, heads, length, span = scores.shape
    shifted = scores.reshape(batch, heads, span, length)[:, :, 1:].reshape(batch, heads, length, span - 1)
    return shifted.index_select(3, torch.arange(length, device=scores.device)).softmax(-1)


def _overlapping_chunks(scores: Any) -> Any:
    """Cut the scores into chunks as Longformer does. The gradient of an overlapping view is an index_add too."""
    hidden = scores.flatten(0, 1) * 2
    batch, length, width = hidden.shape
    chunks = hidden.as_strided((batch, length // 2 - 1, 4, width), (length * width, 2 * width, width, 1))
    return chunks.tanh()


@pytest.mark.parametrize("layer", [_relative_shift, _overlapping_chunks], ids=["xlnet", "longformer"])
def test_language_model_backward(layer: Any, device: str) -> None:
    scores = torch.randn(2, 3, 8, 16).to(device, torch.bfloat16).requires_grad_()

    def train(function: Any) -> list[Any]:
        output = function(scores)
        return [output, *torch.autograd.grad(output.float().square().sum(), scores)]

    _assert_trains_alike(train(compiled(layer)), train(layer))
