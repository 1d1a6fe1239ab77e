"""The few calls that the agent makes to the device, the same for every vendor."""

from __future__ import annotations

import re
import sys
from typing import Any

# After one of these a process is replaced even if its device still answers.
POISON = re.compile(
    "device-side assert|illegal memory access|misaligned address|illegal instruction was encountered"
    "|invalid program counter|hardware stack error|operation not supported on global/shared address space"
    "|unspecified launch failure|launch timed out and was terminated|HSA_STATUS_ERROR_EXCEPTION"
    "|UR_RESULT_ERROR_(DEVICE_LOST|OUT_OF_RESOURCES|OUT_OF_DEVICE_MEMORY)"
)


def launch_kernel(device: str) -> None:
    import torch

    total = (torch.ones(8, device=device) + 2).sum().item()
    if total != 24:
        raise RuntimeError(f"a kernel on {device} computed {total} instead of 24")


def _started_backend(device: str) -> Any:
    """`torch.cuda` or `torch.xpu`, if tests have started it. Starting it here would break tests that fork."""
    backend = getattr(sys.modules.get("torch"), device, None) if device != "cpu" else None
    return backend if backend is not None and backend.is_initialized() else None


def synchronize(device: str) -> None:
    if backend := _started_backend(device):
        backend.synchronize()


def health_error(device: str) -> str:
    """Empty if this process can still run a kernel, or has not used the device yet."""
    try:
        if _started_backend(device) or (device == "cpu" and "torch" in sys.modules):
            launch_kernel(device)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return ""


def bytes_ever_allocated(device: str) -> int:
    backend = _started_backend(device)
    if backend is None:
        return 0
    try:
        statistics = (backend.memory_stats_as_nested_dict(index) for index in range(backend.device_count()))
        return sum(found["allocated_bytes"]["all"]["allocated"] for found in statistics)
    except Exception:  # a test has mocked the backend, or a custom allocator keeps no statistics
        return 0
