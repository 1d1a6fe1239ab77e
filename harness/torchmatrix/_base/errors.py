"""One family of errors. Each message names the cause and says what to do next."""

import contextlib
import errno
from collections.abc import Iterator
from enum import IntEnum
from pathlib import Path

from torchmatrix._base.locations import cache_root


class Exit(IntEnum):
    OK = 0
    TESTS_FAILED = 1
    USAGE = 2
    INCOMPLETE = 3


class TorchmatrixError(Exception):
    exit_status = Exit.INCOMPLETE


class UsageError(TorchmatrixError):
    """Bad flags, config or input."""

    exit_status = Exit.USAGE


class BuildError(TorchmatrixError):
    """An environment cannot be resolved, built or reached. It costs one column."""


class StoppedError(TorchmatrixError):
    """A signal asked us to stop."""


@contextlib.contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Add the path to an OSError that names no file, as the error of a failed write does not."""
    try:
        yield
    except OSError as error:
        if error.filename is None and error.errno is not None:
            error.filename = str(path)
        raise


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def explain_os_error(error: OSError) -> str:
    """Say which file or folder failed, why, and what to do next."""
    reason = error.strerror or str(error)
    if not is_disk_full(error):
        return f"{error.filename or 'a file'} cannot be used: {reason}. Check the path and its permissions."

    # A failed copy or move names its source first.
    path = error.filename2 or error.filename
    if path is None:
        return f"a file cannot be written: {reason}. Find the full disk with `df`, and free some space."

    folder = _nearest_folder(Path(str(path)))
    message = f"the disk that holds {folder} is full ({reason}). Free some space there"
    if folder.stat().st_dev == _nearest_folder(cache_root()).stat().st_dev:
        return f"{message}; `torchmatrix clean` helps."
    return f"{message}."


def _nearest_folder(path: Path) -> Path:
    """Return the path if it is a folder, or else its nearest parent that exists."""
    folder = path.absolute()
    while not folder.is_dir():
        folder = folder.parent
    return folder
