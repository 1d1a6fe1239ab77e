"""Makes pytest keep captured output in named files, so that it can be bounded, and read after a crash."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import _pytest.capture


@contextlib.contextmanager
def capturing_into_named_files(stem: Path) -> Iterator[list[BinaryIO]]:
    """Give each capture that pytest starts in this block a file called `stem.captureN`, and yield those files."""
    module: Any = _pytest.capture
    original = module.TemporaryFile
    files: list[BinaryIO] = []

    def open_named_file(**_options: object) -> BinaryIO:
        files.append(stem.with_suffix(f".capture{len(files)}").open("w+b", buffering=0))
        return files[-1]

    module.TemporaryFile = open_named_file
    try:
        yield files
    finally:
        module.TemporaryFile = original
