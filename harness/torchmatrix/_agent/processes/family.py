"""Keeps hold of every descendant, so that none outlives its job."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import sys
from pathlib import Path

# Rarely used by tests, and ignored by a process that has not yet asked for it.
DUMP_STACKS = signal.SIGURG
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Make descendants that detach themselves become our children instead of init's."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def send_signal(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)


def exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def children_of(*parents: int) -> list[int]:
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            fields_after_name = stat.read_bytes().rpartition(b")")[2].split()
            if int(fields_after_name[1]) in parents:
                children.append(int(stat.parent.name))
    return children


def open_files() -> set[str]:
    """Return the path of every file that a process of this user has open."""
    paths = set()
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            for descriptor in os.listdir(folder / "fd"):
                with contextlib.suppress(OSError):
                    paths.add(os.readlink(folder / "fd" / descriptor))
    return paths


def kill_descendants() -> None:
    # Each generation is adopted when its parents die.
    while children := children_of(os.getpid()):
        for pid in children:
            send_signal(pid, signal.SIGKILL)
        for pid in children:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, 0)
