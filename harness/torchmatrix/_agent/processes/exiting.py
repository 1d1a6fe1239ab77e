"""Ends a process whose tests may have left threads and children behind."""

from __future__ import annotations

import atexit
import contextlib
import gc
import io
import os
import sys
import threading
import time
from typing import Any, NoReturn

from ..compat import python_internals

_GRACE_SECONDS = 2.0


def exit_despite_leftovers(status: int) -> None:
    """Keep Python from waiting for ever for threads and children. Exit handlers still get to run, and to crash."""
    threads = [thread for thread in threading.enumerate() if not thread.daemon]
    if threads == [threading.main_thread()] and not _children_that_python_waits_for():
        return
    threads_have_ended = threading.Event()
    atexit.register(threads_have_ended.set)  # registered last, so it runs first

    def leave_after_a_grace() -> None:
        time.sleep(_GRACE_SECONDS)
        for child in _children_that_python_waits_for():
            child.kill()
        if not threads_have_ended.is_set():
            exit_without_finalizing(status)

    threading.Thread(target=leave_after_a_grace, daemon=True).start()


def _children_that_python_waits_for() -> list[Any]:
    if "multiprocessing" not in sys.modules:
        return []
    return [child for child in sys.modules["multiprocessing"].active_children() if not child.daemon]


def exit_without_finalizing(status: int) -> NoReturn:
    python_internals.run_exit_handlers()
    for candidate in gc.get_objects():
        if issubclass(type(candidate), io.IOBase):  # a plugin may never close its report
            with contextlib.suppress(Exception):
                candidate.flush()
    os._exit(status)
