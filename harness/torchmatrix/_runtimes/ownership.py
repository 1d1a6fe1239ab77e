"""Tells what a dead run left behind from what a live run is using."""

import contextlib
import functools
import os
import shutil
import socket
import stat
import tempfile
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock

from torchmatrix._base.files import cache_folder, digest
from torchmatrix._base.processes import is_held

_creating = threading.Lock()


def owner() -> str:
    """The same for all runs that can see each other's locks, and for no others."""
    folder = cache_folder("runs")
    return digest(socket.gethostname(), os.getuid(), folder, folder.stat().st_ino)[:8]


@functools.cache
def _own_lock(folder: Path) -> filelock.BaseFileLock:
    lock = filelock.FileLock(folder / f"{uuid.uuid4().hex[:8]}.lock", thread_local=False)
    lock.acquire()  # held until this process ends, however it ends
    return lock


def token() -> str:
    """Goes into the name or label of all that this run creates."""
    with _creating:
        return f"torchmatrix-{owner()}-{Path(_own_lock(cache_folder('runs')).lock_file).stem}"


def is_leftover(name: str) -> bool:
    parts = name.split("-")
    if len(parts) < 3 or parts[:2] != ["torchmatrix", owner()] or not parts[2].isalnum():
        return False
    lock = cache_folder("runs") / f"{parts[2]}.lock"
    return not lock.exists() or not is_held(lock)


def remove_tree(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # tests leave read-only folders
        for parent, folders, _ in os.walk(folder):
            for path in (Path(parent, name) for name in folders):
                with contextlib.suppress(OSError):
                    if not path.is_symlink():
                        path.chmod(stat.S_IRWXU)
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def job_folder(parent: Path | None = None) -> Iterator[Path]:
    parent = parent or Path(tempfile.gettempdir())
    for old in parent.glob(f"torchmatrix-{owner()}-*"):
        if is_leftover(old.name):
            remove_tree(old)
    folder = Path(tempfile.mkdtemp(prefix=f"{token()}-", dir=parent)).resolve()
    try:
        yield folder
    finally:
        remove_tree(folder)
