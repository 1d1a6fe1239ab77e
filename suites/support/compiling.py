from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch._dynamo

from support.settings import BACKEND


class FellBackError(AssertionError):
    pass


def compiled(function: Callable[..., Any], *, dynamic: bool = False, backend: str = BACKEND) -> Callable[..., Any]:
    """`torch.compile` with no way back to eager: a comparison of eager with eager would always pass."""
    optimized = torch.compile(function, backend=backend, fullgraph=True, dynamic=dynamic)
    statistics = torch._dynamo.utils.counters["stats"]
    graphs_before = statistics["unique_graphs"]

    def call(*arguments: Any) -> Any:
        with torch._dynamo.config.patch(suppress_errors=False):
            result = optimized(*arguments)
        if statistics["unique_graphs"] == graphs_before:
            raise FellBackError("torch.compile captured no graph, and ran the function eagerly")
        return result

    return call
