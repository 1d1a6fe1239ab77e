"""The few calls that the agent makes to the device, the same for every vendor."""

from __future__ import annotations

import contextlib
import re
import sys
from typing import Any, NamedTuple

from ..._protocol.job import Job
from . import vendors


class MemoryUse(NamedTuple):
    """Bytes that tensors have taken."""

    ever: int
    now: int
    peak: int


class Device:
    def __init__(self, job: Job) -> None:
        self.type = job.device
        self.is_gpu = job.device != "cpu"
        self._cpu = vendors.by_backend()["cpu"]
        self.vendor = self._cpu
        if self.is_gpu:
            self.vendor = vendors.by_backend()[job.backend]

    def launch_kernel(self, index_suffix: str = "") -> None:
        """Raise unless a kernel gives the right answer. This imports torch, and starts the device."""
        import torch

        name = self.type + index_suffix
        total = (torch.ones(8, device=name) + 2).sum().item()
        if total != 24:
            raise RuntimeError(f"a kernel on {name} computed {total} instead of 24")

    def is_fatal(self, error_text: str) -> bool:
        return any(re.search(pattern, error_text) for pattern in self.vendor.FATAL_ERRORS)

    def is_out_of_memory(self, error_text: str) -> bool:
        patterns = (*self.vendor.OUT_OF_MEMORY_ERRORS, *self._cpu.OUT_OF_MEMORY_ERRORS)
        return any(re.search(pattern, error_text) for pattern in patterns)

    def synchronize(self) -> None:
        """Wait for the kernels that tests have launched, and raise the error that one of them met."""
        if module := self._started_module():
            module.synchronize()

    def damage(self) -> str:
        """Return why this process can no longer run a kernel, or nothing."""
        try:
            if self._started_module():
                self.launch_kernel()
        except Exception as error:
            if not self.is_out_of_memory(str(error)):
                return f"{type(error).__name__}: {error}"
        return ""

    def release_cached_memory(self) -> None:
        with contextlib.suppress(Exception):
            if module := self._started_module():
                module.empty_cache()

    def memory_use(self) -> MemoryUse:
        """Add up the allocator's statistics of all GPUs."""
        ever = now = peak = 0
        # A test may have mocked torch, and a custom allocator keeps no statistics.
        with contextlib.suppress(Exception):
            if module := self._started_module():
                for index in range(module.device_count()):
                    statistics = module.memory_stats_as_nested_dict(index)["allocated_bytes"]["all"]
                    ever += int(statistics["allocated"])
                    now += int(statistics["current"])
                    peak += int(statistics["peak"])
        return MemoryUse(ever, now, peak)

    def reset_peak_memory(self) -> None:
        with contextlib.suppress(Exception):
            if module := self._started_module():
                for index in range(module.device_count()):
                    module.reset_peak_memory_stats(index)

    def _started_module(self) -> Any:
        """Return torch's module for the GPU if tests have started it. Starting it here would break tests that fork."""
        if not self.is_gpu:
            return None
        module = getattr(sys.modules.get("torch"), self.type, None)
        if module is not None and module.is_initialized():
            return module
        return None
