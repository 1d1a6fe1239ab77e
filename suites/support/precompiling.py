"""Fills Inductor's caches ahead of the tests, in a forked process that runs no generated kernel.

The tests then compile as ever, in a torch that nothing here has touched. Whatever goes wrong here only costs time.
"""

from __future__ import annotations

import contextlib
import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

import torch

from support import compat, kernel_library
from support.kernel_library import Kernel

Compilation = Callable[[], object]

_POLL_SECONDS = 0.02
_UNKNOWN_KERNEL_FORM = 3  # an exit status of the forked process


class PrecompileError(Exception):
    """Precompiling did not work, and is unlikely to work the next time."""


def prepare() -> None:
    """Start autograd before the first compile. Fake tensors make up a GPU, and it then refuses to run in any fork."""
    torch.ones((), requires_grad=True).backward()


def precompile(compilations: Sequence[Compilation], timeout_seconds: float) -> None:
    """Fill Inductor's caches in a forked process. Raise `PrecompileError` if it times out or can batch nothing."""
    child_pid = os.fork()
    if child_pid == 0:
        _run_child(compilations)
    if _wait_for_exit_status(child_pid, timeout_seconds) == _UNKNOWN_KERNEL_FORM:
        raise PrecompileError("this torch writes its C++ kernels in an unknown form")


def _wait_for_exit_status(child_pid: int, timeout_seconds: float) -> int:
    deadline = time.monotonic() + timeout_seconds
    while time.monotonic() <= deadline:
        ended_pid, wait_status = os.waitpid(child_pid, os.WNOHANG)
        if ended_pid:
            return os.waitstatus_to_exitcode(wait_status)
        time.sleep(_POLL_SECONDS)
    os.kill(child_pid, signal.SIGKILL)
    with contextlib.suppress(ProcessLookupError):  # it may not have made its process group yet
        os.killpg(child_pid, signal.SIGKILL)
    os.waitpid(child_pid, 0)
    raise PrecompileError(f"a batch took more than {timeout_seconds:g} s")


def _run_child(compilations: Sequence[Compilation]) -> NoReturn:
    """Compile in silence, and exit without ever returning into pytest."""
    try:
        os.setpgid(0, 0)
        null_device = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1, 2):
            os.dup2(null_device, descriptor)
        # OpenMP's threads do not survive a fork, and only a new thread starts new ones.
        thread = threading.Thread(target=_compile_and_build, args=[compilations])
        thread.start()
        thread.join()
    finally:
        os._exit(0)


def _compile_and_build(compilations: Sequence[Compilation]) -> None:
    gc.disable()
    compat.compile_without_pool()  # Inductor's pool does not survive a fork either
    compat.skip_guard_profiling()
    collector = _KernelCollector()
    compat.intercept_builds(collector.take_over_build)
    compat.load_idle_kernels(collector.note_load)
    for compilation in compilations:
        with contextlib.suppress(Exception):  # the case's own test will report it
            compilation()
    if collector.saw_unknown_kernel and not collector.kernels:
        os._exit(_UNKNOWN_KERNEL_FORM)
    kernel_library.build(collector.kernels)


class _KernelCollector:
    """Lists the kernels that Inductor is about to build, so that they can be built together."""

    def __init__(self) -> None:
        self.kernels: list[Kernel] = []
        self.saw_unknown_kernel = False
        self._unrecognized_targets: set[Path] = set()

    def take_over_build(self, command: list[str], target: Path) -> bool:
        """List a build for later. Return False if Inductor must do it now."""
        kernel = Kernel.from_command(command, target)
        if kernel is None:
            self._unrecognized_targets.add(target)
            return False
        if not kernel.can_share_library:
            return False
        self.kernels.append(kernel)
        return True

    def note_load(self, path: Path) -> None:
        """Notice if Inductor loads as a kernel what was taken for some other build, such as a header's."""
        if path in self._unrecognized_targets:
            self.saw_unknown_kernel = True
