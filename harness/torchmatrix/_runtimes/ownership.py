"""Tells what a dead run left behind from what a live run is using.

A run holds a lock in the cache for as long as it lives, and puts that lock's name into all that it creates.
"""

import atexit
import contextlib
import functools
import os
import re
import shutil
import socket
import stat
import tempfile
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock

from torchmatrix._base.files import digest
from torchmatrix._base.locations import cache_folder
from torchmatrix._base.processes import is_held

_SHORT_NAME = re.compile(r"t[0-9a-f]{5}")
_creating_lock = threading.Lock()


def owner() -> str:
    """Return an id that is the same for all runs that can see each other's locks, and for no others."""
    folder = cache_folder("runs")
    return digest(socket.gethostname(), os.getuid(), folder, folder.stat().st_ino)[:8]


def token() -> str:
    """Return the text that goes into the name or label of all that this run creates."""
    with _creating_lock:
        return f"torchmatrix-{owner()}-{_register_run(cache_folder('runs'))}"


@functools.cache
def _register_run(folder: Path) -> str:
    """Take a lock that lasts until this process ends, however it ends, and return the run's id."""
    remove_dead_locks()
    run_id = uuid.uuid4().hex[:8]
    # The file gets its name only once it is locked, so that no other run can take it for a dead one.
    draft = folder / f"{run_id}.new"
    lock = filelock.FileLock(draft, thread_local=False)
    lock.acquire()
    path = draft.rename(folder / f"{run_id}.lock")
    atexit.register(lock.release)
    atexit.register(path.unlink, missing_ok=True)
    return run_id


def remove_dead_locks() -> None:
    """Remove the lock files of runs that were killed."""
    for path in cache_folder("runs").glob("*.lock"):
        with contextlib.suppress(PermissionError):  # another user's, in a shared cache
            if not is_held(path):
                path.unlink(missing_ok=True)


def is_leftover(name: str) -> bool:
    """Tell whether a name starts with the token of a run that has ended."""
    prefix = f"torchmatrix-{owner()}-"
    if not name.startswith(prefix):
        return False
    run_id = name.removeprefix(prefix).partition("-")[0]
    if not run_id.isalnum():
        return False
    lock = cache_folder("runs") / f"{run_id}.lock"
    return not lock.exists() or not is_held(lock)


@contextlib.contextmanager
def job_folder(parent: Path | None = None) -> Iterator[Path]:
    """Make a private folder for a job and remove it afterwards. First remove those that killed runs left."""
    parent = parent or Path(tempfile.gettempdir())
    for old_folder in parent.glob(f"torchmatrix-{owner()}-*"):
        if is_leftover(old_folder.name):
            _remove_job_folder(old_folder)
    folder = Path(tempfile.mkdtemp(prefix=f"{token()}-", dir=parent)).resolve()
    try:
        yield folder
    finally:
        _remove_job_folder(folder)


def add_short_tmp(folder: Path) -> None:
    """Make a job's `tmp` a link to a private folder beside the job's own, with a short name.

    A socket's path may have about 100 bytes, so a long TMPDIR would fail tests that pass under plain pytest.
    """
    while True:
        short_folder = folder.with_name(f"t{uuid.uuid4().hex[:5]}")
        with contextlib.suppress(FileExistsError):
            short_folder.mkdir(mode=0o700)
            break
    (folder / "tmp").symlink_to(short_folder)


def _remove_job_folder(folder: Path) -> None:
    link = folder / "tmp"
    with contextlib.suppress(OSError):  # not every job has such a link
        short_folder = link.readlink()
        # Follow only a link of our own making: anyone can write to the temporary folder.
        is_beside_job = short_folder.parent == folder.resolve().parent
        if link.lstat().st_uid == os.getuid() and is_beside_job and _SHORT_NAME.fullmatch(short_folder.name):
            remove_tree(short_folder)
    remove_tree(folder)


def remove_tree(folder: Path) -> None:
    """Remove a folder as far as that is possible, even if tests have left read-only folders in it."""
    shutil.rmtree(folder, ignore_errors=True)
    if not folder.exists():
        return
    for parent, subfolders, _ in os.walk(folder):
        for name in subfolders:
            path = Path(parent, name)
            with contextlib.suppress(OSError):
                if not path.is_symlink():
                    path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
