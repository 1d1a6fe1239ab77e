"""Reads what a process has printed, however much that is."""

from __future__ import annotations

import os
from pathlib import Path

from ..._protocol.text import TEXT_LIMIT

_USUAL_LIMIT = TEXT_LIMIT // 2


def head_and_tail(descriptor: int, limit: int = _USUAL_LIMIT, start: int = 0) -> str:
    """Return the two ends of an open file from `start` on, cut between lines so that no secret is halved."""
    end = os.fstat(descriptor).st_size
    if end - start <= limit:
        return os.pread(descriptor, limit, start).decode(errors="replace")
    head = os.pread(descriptor, limit // 2, start)
    tail = os.pread(descriptor, limit // 2, end - limit // 2)
    head = head.rpartition(b"\n")[0] or head
    tail = tail.partition(b"\n")[2] or tail
    notice = f"\n[... {end - start - len(head) - len(tail)} bytes cut ...]\n".encode()
    return (head + notice + tail).decode(errors="replace")


def file_ends(path: Path, limit: int = _USUAL_LIMIT, start: int = 0) -> str:
    """Return the two ends of a file, or nothing if it does not exist."""
    try:
        with path.open("rb") as file:
            return head_and_tail(file.fileno(), limit, start)
    except FileNotFoundError:
        return ""
