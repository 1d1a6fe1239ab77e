"""Whether a worker may own something that other workers use. xdist lets those live until the last test has ended."""

from __future__ import annotations

import atexit
import gc
import os
import socket
import sys
from pathlib import Path
from typing import Any

from ..compat.python_internals import TEMPORARY_FILE_TYPES
from . import family

_files_with_exit_handlers: list[Path] = []


def watch_exit_handlers() -> None:
    register = atexit.register

    def register_and_record(*args: Any, **kwargs: Any) -> Any:
        _files_with_exit_handlers.append(Path(sys._getframe(1).f_code.co_filename))
        return register(*args, **kwargs)

    atexit.register = register_and_record


def owns_shared_resources(project: Path) -> bool:
    if any(file.is_relative_to(project) for file in _files_with_exit_handlers):
        return True
    keeper = os.getppid()  # a daemon has become its child
    if family.children_of(os.getpid(), keeper) != [os.getpid()]:
        return True
    return any(map(_ends_with_this_process, gc.get_objects()))


def _ends_with_this_process(candidate: Any) -> bool:
    # Not `isinstance`, which would ask lazy proxies for their class.
    if issubclass(type(candidate), socket.socket):
        return bool(candidate.fileno() >= 0)
    return issubclass(type(candidate), TEMPORARY_FILE_TYPES)
