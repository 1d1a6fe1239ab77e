"""The CPU, as seen from inside a job."""

from __future__ import annotations

from typing import Any

BACKEND = "cpu"
FATAL_ERRORS: tuple[str, ...] = ()
OUT_OF_MEMORY_ERRORS = (
    r"\bMemoryError\b",
    "DefaultCPUAllocator: (can't allocate|not enough) memory",
    "std::bad_alloc",
    "Cannot allocate memory",
    r"(killed by|terminated with) signal:? (SIGKILL|Killed)",  # a data loader's worker, or a spawned rank
)
# A CPU column must not depend on a GPU that happens to be there.
VARIABLES = {"CUDA_VISIBLE_DEVICES": ""}


def build_version(torch: Any) -> str:
    """Return nothing: every build runs on the CPU, and none has a version for it."""
    return ""


def architecture(backend: Any) -> str:
    """Return the widest instruction set that torch uses here, given `torch.backends.cpu`."""
    return str(backend.get_cpu_capability()).lower()
