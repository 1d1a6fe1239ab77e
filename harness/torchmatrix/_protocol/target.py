"""A GPU that need not be present: what tests see of it, and the limits that its kernels must keep."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    arch: str = ""  # such as `sm_86` or `gfx942`. Empty for a column that runs on a real device
    vendor: str = ""  # `cuda` or `rocm`
    card: str = ""  # as `torch.cuda.get_device_name` gives it
    capability: tuple[int, ...] = ()  # as `torch.cuda.get_device_capability` gives it
    warp_size: int = 0
    shared_bytes: int = 0  # for one block
    processors: int = 0  # as torch's `multi_processor_count` gives it
    memory_bytes: int = 0
    threads_per_processor: int = 2048  # that can be resident at once
