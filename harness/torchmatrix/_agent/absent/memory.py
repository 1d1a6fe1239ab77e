"""Tensors that torch takes for `cuda` ones, and whose bytes are in the host's memory.

Each such storage has the CPU storage of the same bytes as its attribute. That one says whether its values are unknown:
a kernel should have written them, or they were too costly to compute.
"""

from __future__ import annotations

import mmap
from typing import Any

import torch
from torch import empty, empty_strided, frombuffer, zeros  # bound now, since tests mock them

DEVICE = torch.device("cuda", 0)
_HOST = "torchmatrix_host"
_UNKNOWN = "torchmatrix_unknown"
_MAPPED_FROM_BYTES = 2**20
_MAP_NORESERVE = 0x4000  # Linux's, which Python names only from 3.13 on


def host_storage(storage: Any) -> Any:
    if storage.device.type != "cuda":
        return storage
    if not hasattr(storage, _HOST):  # C++ has made it, as a slice of another
        host = torch._C._construct_storage_from_data_pointer(storage.data_ptr(), torch.device("cpu"), storage.nbytes())
        setattr(storage, _HOST, host)
    return getattr(storage, _HOST)


def device_storage(host: Any) -> Any:
    storage = torch._C._construct_storage_from_data_pointer(host.data_ptr(), DEVICE, host.nbytes())
    setattr(storage, _HOST, host)
    return storage


def on_host(tensor: Any) -> Any:
    """Return a CPU tensor over the same bytes."""
    host = empty(0, dtype=tensor.dtype, device="cpu")
    host.set_(host_storage(tensor.untyped_storage()), tensor.storage_offset(), tensor.shape, tensor.stride())
    torch._C._set_conj(host, tensor.is_conj())
    torch._C._set_neg(host, tensor.is_neg())
    return host


def on_device(host: Any, storage: Any = None) -> Any:
    """Return a `cuda` tensor over the same bytes. `storage` is their device storage, if they have one."""
    if storage is None:
        storage = device_storage(host.untyped_storage())
    layout = {
        "nbytes": storage.nbytes(),
        "data_ptr": storage.data_ptr(),
        "size": host.shape,
        "stride": host.stride(),
        "dtype": host.dtype,
        "device": DEVICE,
        "storage_offset": host.storage_offset(),
    }
    tensor = torch._C._construct_CUDA_Tensor_From_Storage_And_Metadata(layout, storage)
    torch._C._set_conj(tensor, host.is_conj())
    torch._C._set_neg(tensor, host.is_neg())
    return tensor


def zeroed_storage(size: int) -> Any:
    """Return a CPU storage. A large one takes no memory until it is written, so a test may fill a whole card."""
    if size < _MAPPED_FROM_BYTES:
        return zeros(size, dtype=torch.uint8, device="cpu").untyped_storage()
    pages = mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)
    return frombuffer(pages, dtype=torch.uint8).untyped_storage()


def zeros_like_meta(meta: Any) -> Any:
    """Return a CPU tensor of zeros, with the layout of a tensor on the `meta` device."""
    host = empty(0, dtype=meta.dtype, device="cpu")
    return host.set_(zeroed_storage(meta.untyped_storage().nbytes()), meta.storage_offset(), meta.shape, meta.stride())


def as_meta(tensor: Any) -> Any:
    return empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device="meta")


def is_unknown(tensor: Any) -> bool:
    return getattr(host_storage(tensor.untyped_storage()), _UNKNOWN, False)


def mark(tensor: Any, *, unknown: bool) -> None:
    setattr(host_storage(tensor.untyped_storage()), _UNKNOWN, unknown)


def fills_its_storage(tensor: Any) -> bool:
    return bool(tensor.numel() * tensor.element_size() >= tensor.untyped_storage().nbytes())
