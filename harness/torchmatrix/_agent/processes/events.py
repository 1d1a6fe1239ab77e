"""The agent's only output: one JSON line per event on standard output."""

from __future__ import annotations

import base64
import json
import os
import signal
import sys
import threading
import time
from pathlib import Path

from ..._protocol.scrub import Scrubber

HEARTBEAT_SECONDS = 1.0
_LOG_LIMIT = 16 * 1024 * 1024
_FILE_CHUNK = 512 * 1024


class Events:
    def __init__(self, scrubber: Scrubber) -> None:
        self._scrubber = scrubber
        self._lock = threading.Lock()
        self._logged = 0
        self._host_gone = False

    def send(self, event: str, **fields: object) -> None:
        self._write({"event": event, **self._scrubber.data(fields)})

    def log(self, text: str) -> None:
        if text and self._logged < _LOG_LIMIT:
            self._logged += len(text)
            self.send("log", text=text if self._logged < _LOG_LIMIT else "[the log is cut here]")

    def send_file(self, name: str, path: Path) -> None:
        with path.open("rb") as file:
            while True:
                chunk = file.read(_FILE_CHUNK)
                self._write({"event": "file", "name": name, "data": base64.b64encode(chunk).decode()})
                if len(chunk) < _FILE_CHUNK:
                    return

    def start_heartbeat(self) -> None:
        """Lets the host tell a slow test from a dead link, and lets the agent notice a dead host."""

        def beat() -> None:
            while True:
                time.sleep(HEARTBEAT_SECONDS)
                self._write({"event": "alive"})

        threading.Thread(target=beat, daemon=True).start()

    def _write(self, record: dict[str, object]) -> None:
        data = (json.dumps(record) + "\n").encode()
        with self._lock:
            try:
                while data and not self._host_gone:
                    data = data[os.write(sys.stdout.fileno(), data) :]
            except OSError:
                self._host_gone = True
                os.kill(os.getpid(), signal.SIGTERM)
