"""`index_reduce_` and `index_fill` on views raised in `assert_functional_graph`.

https://github.com/pytorch/pytorch/issues/144846, fixed by https://github.com/pytorch/pytorch/pull/176606
"""

from __future__ import annotations

from typing import Any

import torch

from support import compat
from support.compiling import compiled


def test_index_reduce_in_place_on_a_view(device: str) -> None:
    def reduce(view: Any, index: Any, source: Any) -> Any:
        return view.index_reduce_(0, index, source, "mean", include_self=False)

    base = torch.randn(5, 8, device=device)
    source = torch.randn(3, 4, device=device)
    index = torch.tensor([3, 0, 3], device=device)
    expected = base.clone()
    reduce(expected[:, ::2], index, source)
    compiled(reduce)(base[:, ::2], index, source)
    torch.testing.assert_close(base, expected)


def _fill(view: Any, index: Any) -> Any:
    return view.index_fill(0, index, 1.5)


def test_index_fill_on_a_view(device: str) -> None:
    view = torch.randn(5, 4, device=device).t()
    index = torch.tensor([3, 1], device=device)
    assert torch.equal(compiled(_fill)(view, index), _fill(view, index))


def test_index_fill_has_the_same_strides_on_fake_tensors(device: str) -> None:
    """Check the strides, over which the first fix was reverted."""
    view = torch.randn(6, 8, device=device).t()[::2]
    index = torch.tensor([2, 0], device=device)
    with compat.fake_tensor_mode() as mode:
        fake = _fill(mode.from_tensor(view), mode.from_tensor(index)).stride()
    real = _fill(view, index).stride()
    assert fake == real, f"fake tensors give the strides {fake}, and real ones {real}"
