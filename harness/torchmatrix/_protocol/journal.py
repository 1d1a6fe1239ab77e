"""Append-only files of JSON lines. What a process has written survives its death."""

from __future__ import annotations

import json
import os
import time
from pathlib import Path

from .job import Record


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        # Bound now, because tests patch the clock.
        self._clock = time.monotonic

    def write(self, kind: str, **fields: object) -> None:
        # The leading newline ends a line that a killed writer left open.
        data = f"\n{json.dumps({'kind': kind, 'at': self._clock(), **fields})}\n".encode()
        while data:
            data = data[os.write(self._descriptor, data) :]


class Tail:
    """Reads the whole lines that a file has gained."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0

    def lines(self) -> list[bytes]:
        try:
            with self._path.open("rb") as file:
                file.seek(self._offset)
                data = file.read()
        except FileNotFoundError:
            return []
        end = data.rfind(b"\n") + 1
        self._offset += end
        return data[:end].splitlines()

    def records(self) -> list[Record]:
        found = []
        for line in filter(None, self.lines()):
            try:
                found.append(json.loads(line))
            except ValueError:
                continue  # cut short by a kill
        return found
