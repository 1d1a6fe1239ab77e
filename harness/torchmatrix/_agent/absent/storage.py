"""The ways to get device memory that pass no operator: storages, and the allocations of Inductor's generated code."""

from __future__ import annotations

from typing import Any

import torch

from . import memory
from .untraced import hide_from_dynamo


def install() -> None:
    torch.UntypedStorage.__new__ = staticmethod(_new_storage)
    torch._C._dynamo.guards._empty_strided_cuda = _empty_strided


@hide_from_dynamo
def _new_storage(cls: type, *arguments: Any, **options: Any) -> Any:
    if options.get("device") is None or torch.device(options["device"]).type != "cuda":
        return torch._C.StorageBase.__new__(cls, *arguments, **options)
    if arguments and isinstance(arguments[0], int):
        return memory.device_storage(memory.zeroed_storage(arguments[0]))
    return memory.device_storage(torch._C.StorageBase.__new__(cls, *arguments))


@hide_from_dynamo
def _empty_strided(size: Any, stride: Any, dtype: Any) -> Any:
    return torch.empty_strided(size, stride, dtype=dtype, device=memory.DEVICE)
