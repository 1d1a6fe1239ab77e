"""How many workers fit, and how each is tied to a GPU."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

MIB = 1024**2
GIB = 1024**3
_HOST_MEMORY_PER_WORKER = 2 * GIB
_GPU_MEMORY_PER_WORKER = 4 * GIB
_MOST_WORKERS = 32


def cores() -> int:
    count = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        count = len(os.sched_getaffinity(0))
    if limit := _cgroup_limit("cpu.max") or _cgroup_limit("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"):
        quota, period = limit
        count = min(count, math.ceil(quota / period))
    return count


def host_memory() -> int:
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += _cgroup_limit("memory.max")
    limits += _cgroup_limit("memory/memory.limit_in_bytes")
    with contextlib.suppress(KeyError, ValueError):
        if slurm_limit := int(os.environ["SLURM_MEM_PER_NODE"]):  # 0 means all of the node's
            limits.append(slurm_limit * MIB)
    return min(limits)


def _cgroup_limit(*file_names: str) -> list[int]:
    """Return the numbers in these control files, or nothing if one is absent or says that there is no limit."""
    numbers: list[int] = []
    try:
        for name in file_names:
            numbers += map(int, Path("/sys/fs/cgroup", name).read_text().split())
    except (OSError, ValueError):
        return []
    if min(numbers, default=0) <= 0:
        return []
    return numbers


def worker_count(core_count: int, memory: int, gpu_memories: Sequence[int]) -> int:
    limits = [core_count, memory // _HOST_MEMORY_PER_WORKER, _MOST_WORKERS]
    if gpu_memories:
        workers_per_gpu = max(1, min(gpu_memories) // _GPU_MEMORY_PER_WORKER)
        limits.append(len(gpu_memories) * workers_per_gpu)
    return max(1, min(limits))


def thread_settings(core_count: int, workers: int) -> dict[str, str]:
    """Return the variables that share the cores among the workers. One process gets torch's own defaults."""
    if workers <= 1:
        return {}
    share = max(1, core_count // workers)
    # One thread would hide races in parallel kernels. Passive waiting keeps the second one from spinning.
    threads = min(core_count, max(2, share))
    return {"OMP_NUM_THREADS": str(threads), "OMP_WAIT_POLICY": "PASSIVE", "TORCHINDUCTOR_COMPILE_THREADS": str(share)}


def worker_gpu_variables(gpus: int, masks: Sequence[str], env: Mapping[str, str]) -> tuple[dict[str, str], ...]:
    """Return, for each GPU, the variable that shows a worker only that one, within the caller's own mask."""
    if not gpus or not masks:
        return ()
    for variable in masks:
        if env.get(variable):
            entries = env[variable].split(",")[:gpus]
            return tuple({variable: entry.strip()} for entry in entries)
    return tuple({masks[0]: str(index)} for index in range(gpus))
