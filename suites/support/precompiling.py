"""Fills Inductor's caches ahead of the tests, in a forked process that runs no generated kernel.

The tests then compile as ever, in a torch that nothing here has touched. Whatever goes wrong here only costs time.
"""

from __future__ import annotations

import contextlib
import gc
import os
import shlex
import signal
import threading
import time
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch

from support import kernel_library
from support.kernel_library import Kernel

_POLL_SECONDS = 0.02


def prepare() -> None:
    """Call before the first compile: fake tensors make up a GPU, and autograd then refuses to run in any fork."""
    torch.ones((), requires_grad=True).backward()


def rehearse(compilations: Sequence[Callable[[], object]], seconds: float) -> bool:
    """Whether it came to its end in time."""
    child = os.fork()
    if child == 0:
        try:
            os.setpgid(0, 0)
            silence = os.open(os.devnull, os.O_RDWR)
            for descriptor in (0, 1, 2):
                os.dup2(silence, descriptor)
            # OpenMP's threads do not survive a fork, and only a new thread starts new ones.
            thread = threading.Thread(target=_compile, args=[compilations])
            thread.start()
            thread.join()
        finally:
            os._exit(0)
    deadline = time.monotonic() + seconds
    while not os.waitpid(child, os.WNOHANG)[0]:
        if time.monotonic() > deadline:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child, signal.SIGKILL)
        time.sleep(_POLL_SECONDS)
    return time.monotonic() <= deadline


def _compile(compilations: Sequence[Callable[[], object]]) -> None:
    gc.disable()
    torch._inductor.config.compile_threads = 1  # nor does Inductor's pool survive
    torch._dynamo.guards.profile_guard_manager = lambda *_: 0.0  # a statistic, for which it flushes the CPU's caches
    kernels = _defer_kernels()
    for compilation in compilations:
        with contextlib.suppress(Exception):
            compilation()
    kernel_library.build(kernels)


def _defer_kernels() -> list[Kernel]:
    """From now on a kernel is listed instead of built, and does nothing when it is called."""
    from torch._inductor.codecache import CppPythonBindingsCodeCache
    from torch._inductor.cpp_builder import CppBuilder

    kernels: list[Kernel] = []
    build = CppBuilder.build

    def defer(builder: Any) -> None:
        if kernel := Kernel.from_command(shlex.split(builder.get_command_line()), Path(builder.get_target_file_path())):
            kernels.append(kernel)
        else:
            build(builder)

    idle = types.ModuleType("idle")
    vars(idle)["kernel"] = lambda *_: None
    CppBuilder.build = defer
    CppPythonBindingsCodeCache._load_library_inner = staticmethod(lambda *_: idle)
    return kernels
