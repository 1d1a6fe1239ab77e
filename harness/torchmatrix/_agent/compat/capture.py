"""Keeps pytest's captured output in named files, so that it can be bounded, and read after a crash."""

from __future__ import annotations

import contextlib
import itertools
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import _pytest.capture

from ..._protocol.scrub import TEXT_LIMIT, file_ends

_files: list[BinaryIO] = []


@contextlib.contextmanager
def in_named_files(stem: Path) -> Iterator[None]:
    module: Any = _pytest.capture
    original = module.TemporaryFile
    numbers = itertools.count()

    def named(**_: object) -> BinaryIO:
        _files.append(stem.with_suffix(f".capture{next(numbers)}").open("w+b", buffering=0))
        return _files[-1]

    module.TemporaryFile = named
    try:
        yield
    finally:
        module.TemporaryFile = original


def skip_compile_trace() -> None:
    """Any handler on this logger, even pytest's, makes torch write out a trace of every compile."""
    logger = logging.getLogger("torch.__trace")
    logger.handlers = [handler for handler in logger.handlers if not type(handler).__module__.startswith("_pytest.")]


def trim() -> None:
    """Cuts the middle out before pytest reads it all into memory."""
    for file in _files:
        if not file.closed and file.tell() > TEXT_LIMIT:
            kept = file_ends(Path(file.name)).encode()
            file.seek(0)
            file.truncate()
            file.write(kept)
