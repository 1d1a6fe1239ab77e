"""Intel GPUs, as seen from inside a job."""

from __future__ import annotations

from typing import Any

BACKEND = "xpu"
FATAL_ERRORS = ("UR_RESULT_ERROR_(DEVICE_LOST|OUT_OF_RESOURCES|OUT_OF_DEVICE_MEMORY)",)
OUT_OF_MEMORY_ERRORS = ("out of memory", "OutOfMemoryError", "UR_RESULT_ERROR_OUT_OF_(RESOURCES|(DEVICE|HOST)_MEMORY)")


def build_version(torch: Any) -> str:
    return str(getattr(torch.version, "xpu", None) or "")


def architecture(properties: Any) -> str:
    """Return nothing: torch gives Intel's architecture as a bare number, so the host names it from the PCI id."""
    return ""
