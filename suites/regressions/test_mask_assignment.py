"""Assigning through a boolean mask that the graph builds, in compiled local attention with dynamic shapes.

https://github.com/pytorch/pytorch/issues/126614
"""

from __future__ import annotations

from typing import Any

import pytest
import torch

from support.compiling import compiled


def _spread(weights: Any, grid: Any, radius: int) -> Any:
    """Give each cell of the grid its window of weights, in a padded copy of the grid."""
    height, width = grid.shape

    def near(size: int) -> Any:
        padded = torch.arange(size + 2 * radius, device=grid.device) - radius
        return (torch.arange(size, device=grid.device)[:, None] - padded).abs() <= radius

    mask = (near(height)[:, None, :, None] & near(width)[None, :, None, :]).flatten(0, 1)[None, None]
    spread = weights.new_zeros(mask.shape)
    spread[mask] = weights
    return spread


@pytest.mark.parametrize(
    ("radius", "grids"),
    [(2, [(6, 7), (31, 29)]), pytest.param(7, [(76, 69)], marks=pytest.mark.full)],
    ids=["small", "as_reported"],
)
def test_window_mask(radius: int, grids: list[tuple[int, int]], device: str) -> None:
    function = compiled(lambda weights, grid: _spread(weights, grid, radius), dynamic=True)
    for height, width in grids:
        grid = torch.empty(height, width, device=device)
        weights = torch.randn(height * width * (2 * radius + 1) ** 2, device=device)
        assert torch.equal(function(weights, grid), _spread(weights, grid, radius))


@pytest.mark.full
@pytest.mark.torchmatrix(gpus=1, memory_gib=12)
def test_mask_of_more_than_int_max_elements(gpu: str) -> None:
    def assign(x: Any, mask: Any, values: Any) -> None:
        x[mask] = values

    x = torch.zeros(2**31 + 1024, dtype=torch.uint8, device=gpu)
    mask = torch.zeros_like(x, dtype=torch.bool)
    places = [0, 2**31 - 1, 2**31 + 1023]
    mask[places] = True
    compiled(assign, dynamic=True)(x, mask, torch.tensor([1, 2, 3]).to(x))
    assert x[places].tolist() == [1, 2, 3]
