"""The suites also run under plain pytest, on the device that TORCHMATRIX_DEVICE names."""

from __future__ import annotations

from collections.abc import Iterator

import pytest
import torch

from support.settings import DEVICE, FULL


@pytest.fixture(scope="session")
def device() -> str:
    return DEVICE


@pytest.fixture
def gpu(device: str) -> str:
    if device == "cpu":
        pytest.skip("needs a GPU")
    return device


@pytest.fixture(autouse=True)
def _fresh_compiler() -> Iterator[None]:
    torch.manual_seed(0)
    yield
    torch.compiler.reset()


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    if not FULL:
        items[:] = [item for item in items if not item.get_closest_marker("full")]
