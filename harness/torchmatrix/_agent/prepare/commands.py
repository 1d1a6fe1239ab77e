"""Runs the commands that come before the tests: a build, or the project's `setup`."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..._protocol.tail import Tail
from ..job_folder import JobError
from ..processes.events import EventSender

_LINES_SHOWN = 15
_POLL_SECONDS = 0.5


def run_logged(command: Sequence[str], what: str, cwd: Path, env: dict[str, str], events: EventSender) -> None:
    """Run a command, and send its output to the log as it comes. Raise JobError if it fails."""
    # A file, not a pipe: a command may leave a server running that keeps its output open.
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        tail = Tail(Path(log.name))
        last_lines: list[bytes] = []
        while process.returncode is None:
            try:
                process.wait(_POLL_SECONDS)
                log.write(b"\n")  # ends a last line that was left open
                log.flush()
            except subprocess.TimeoutExpired:
                pass
            lines = tail.lines()
            events.log(b"\n".join(lines).decode(errors="replace"))
            last_lines = [*last_lines, *lines][-_LINES_SHOWN:]
    if process.returncode:
        output = b"\n".join(last_lines).decode(errors="replace").rstrip()
        raise JobError(f"{what} failed with status {process.returncode}:\n{output}")
