"""Append-only files of records. What a process has written survives its death."""

from __future__ import annotations

import os
from os import getpid, write  # bound now, since a test may leave them mocked
from pathlib import Path

from ..._protocol import codec
from ..._protocol.tail import Tail
from .records import Record


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._owner = getpid()

    def write(self, record: Record) -> None:
        if getpid() != self._owner:  # a test has forked, and its child has found its way back into pytest
            return
        # The leading newline ends a line that a killed writer left open.
        data = f"\n{codec.encode(record)}\n".encode()
        while data:
            written = write(self._descriptor, data)
            data = data[written:]


class JournalReader:
    def __init__(self, path: Path) -> None:
        self._tail = Tail(path)

    def new_records(self) -> list[Record]:
        records = []
        for line in filter(None, self._tail.lines()):
            try:
                records.append(codec.decode(line, Record.__subclasses__()))
            except ValueError:
                continue  # cut short by a kill
        return records
