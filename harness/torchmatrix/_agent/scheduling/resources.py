"""How many workers fit, and which GPU each one gets."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

GIB = 1024**3
_HOST_MEMORY_PER_WORKER = 2 * GIB
_GPU_MEMORY_PER_WORKER = 4 * GIB
_MOST_WORKERS = 32


def _cgroup(*names: str) -> list[int]:
    """The numbers in these control files, or nothing if one is absent or says that there is no limit."""
    try:
        numbers = [int(word) for name in names for word in Path("/sys/fs/cgroup", name).read_text().split()]
    except (OSError, ValueError):
        return []
    return numbers if min(numbers, default=0) > 0 else []


def cores() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _cgroup("cpu.max") or _cgroup("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us")
    return min(count, math.ceil(quota[0] / quota[1])) if quota else count


def memory() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    with contextlib.suppress(KeyError, ValueError):
        limits.append(int(os.environ["SLURM_MEM_PER_NODE"]) * 1024**2 or limits[0])
    return min(limits + _cgroup("memory.max") + _cgroup("memory/memory.limit_in_bytes"))


def worker_count(core_count: int, host_memory: int, gpu_memories: Sequence[int]) -> int:
    limits = [core_count, host_memory // _HOST_MEMORY_PER_WORKER, _MOST_WORKERS]
    if gpu_memories:
        limits.append(len(gpu_memories) * max(1, min(gpu_memories) // _GPU_MEMORY_PER_WORKER))
    return max(1, min(limits))


def thread_settings(core_count: int, workers: int) -> dict[str, str]:
    share = max(1, core_count // workers)
    # One thread would hide races in parallel kernels. Passive waiting keeps the second one from spinning.
    threads = str(min(core_count, max(2, share)))
    return {"OMP_NUM_THREADS": threads, "OMP_WAIT_POLICY": "PASSIVE", "TORCHINDUCTOR_COMPILE_THREADS": str(share)}


def bindings(workers: int, gpus: int, variables: Sequence[str], environment: Mapping[str, str]) -> list[dict[str, str]]:
    """Deals the GPUs out in turn. A mask that the caller set is narrowed, never replaced."""
    if not gpus:
        return [{} for _ in range(workers)]
    variable = next((name for name in variables if environment.get(name)), variables[0])
    mask = environment.get(variable)
    entries = [entry.strip() for entry in mask.split(",")][:gpus] if mask else [str(index) for index in range(gpus)]
    return [{variable: entries[slot % len(entries)]} for slot in range(workers)]
