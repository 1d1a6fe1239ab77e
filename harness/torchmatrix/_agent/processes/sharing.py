"""Whether a worker may own something that other workers use. xdist lets those live until the last test has ended."""

from __future__ import annotations

import atexit
import gc
import os
import socket
import sys
import tempfile
from pathlib import Path
from typing import Any

from . import family as processes

_project_cleans_up_at_exit = False


def watch_exit_handlers(project: Path) -> None:
    register = atexit.register

    def watching(*args: Any, **kwargs: Any) -> Any:
        global _project_cleans_up_at_exit  # noqa: PLW0603
        _project_cleans_up_at_exit |= Path(sys._getframe(1).f_code.co_filename).is_relative_to(project)
        return register(*args, **kwargs)

    atexit.register = watching


def _ends_with_this_process(found: Any) -> bool:
    if issubclass(type(found), socket.socket):
        return bool(found.fileno() >= 0)
    return issubclass(type(found), (tempfile.TemporaryDirectory, tempfile._TemporaryFileWrapper))


def may_share_something() -> bool:
    # A daemon has become the keeper's child.
    family = {*processes.children_of(os.getpid()), *processes.children_of(os.getppid())}
    return _project_cleans_up_at_exit or family != {os.getpid()} or any(map(_ends_with_this_process, gc.get_objects()))
