"""The private names of the standard library that ending a process needs."""

from __future__ import annotations

import atexit
import tempfile
import threading

TEMPORARY_FILE_TYPES = (tempfile.TemporaryDirectory, tempfile._TemporaryFileWrapper)


def wait_for_threads() -> None:
    """Join the threads as the interpreter does at its exit. `multiprocessing` ends its children this way too."""
    threading._shutdown()  # type: ignore[attr-defined]


def run_exit_handlers() -> None:
    atexit._run_exitfuncs()
