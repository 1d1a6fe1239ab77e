"""AMD GPUs, as seen from inside a job, on Linux and under WSL2."""

from __future__ import annotations

from typing import Any

BACKEND = "rocm"
FATAL_ERRORS = (
    "device-side assert",
    "illegal memory access",
    "unspecified launch failure",
    "launch timed out and was terminated",
    "HSA_STATUS_ERROR_EXCEPTION",
)
OUT_OF_MEMORY_ERRORS = ("out of memory", "OutOfMemory", "HIP[A-Z]+_(STATUS_)?ALLOC_FAILED", "miopenStatusAllocFailed")


def build_version(torch: Any) -> str:
    return str(getattr(torch.version, "hip", None) or "")


def architecture(properties: Any) -> str:
    """Return `gfx942` for `gfx942:sramecc+:xnack-`."""
    return str(properties.gcnArchName).partition(":")[0]
