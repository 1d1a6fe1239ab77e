"""NVIDIA GPUs, as seen from inside a job."""

from __future__ import annotations

from typing import Any

BACKEND = "cuda"
FATAL_ERRORS = (
    "device-side assert",
    "illegal memory access",
    "misaligned address",
    "illegal instruction was encountered",
    "invalid program counter",
    "hardware stack error",
    "operation not supported on global/shared address space",
    "unspecified launch failure",
    "launch timed out and was terminated",
)
OUT_OF_MEMORY_ERRORS = ("out of memory", "OutOfMemoryError", "CU[A-Z]+_(STATUS_)?ALLOC_FAILED", "OUT_OF_MEMORY")


def build_version(torch: Any) -> str:
    return str(getattr(torch.version, "cuda", None) or "")


def architecture(properties: Any) -> str:
    return f"sm_{properties.major}{properties.minor}"
