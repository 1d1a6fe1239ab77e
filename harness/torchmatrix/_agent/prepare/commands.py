"""Runs the commands that come before the tests: a build, or the project's `setup`."""

from __future__ import annotations

import os
import subprocess
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..._protocol import build_output
from ..._protocol.job import INSTALLER_VARIABLE
from ..._protocol.logins import hide_logins
from ..._protocol.tail import Tail
from ..job_folder import JobError
from ..processes.events import EventSender

_LINES_KEPT = 20_000
_LINES_SHOWN = 15
_POLL_SECONDS = 0.5


def announce(step: str, events: EventSender) -> None:
    """Say what happens next, with no password that a command may hold."""
    events.step(_masked(step))


def run_logged(command: Sequence[str], what: str, cwd: Path, env: dict[str, str], events: EventSender) -> None:
    """Run a command, and send its output to the log as it comes. Raise JobError if it fails."""
    output: deque[str] = deque(maxlen=_LINES_KEPT)
    env = {"PYTHONUNBUFFERED": "1", **env}
    # A file, not a pipe: a command may leave a server running that keeps its output open.
    with tempfile.NamedTemporaryFile(mode="ab") as log:
        process = subprocess.Popen(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        for lines in _new_lines(process, Path(log.name)):
            events.log("\n".join(lines))
            output.extend(lines)
    if process.returncode:
        raise JobError(f"{_masked(what)} failed with status {process.returncode}:\n{_complaint(list(output))}")


def _new_lines(process: subprocess.Popen[bytes], log: Path) -> Iterator[list[str]]:
    """Yield the lines that the process has added to its log, twice a second, until it has ended."""
    tail = Tail(log)
    while process.returncode is None:
        try:
            process.wait(_POLL_SECONDS)
            with log.open("ab") as file:
                file.write(b"\n")  # ends a last line that was left open
        except subprocess.TimeoutExpired:
            pass
        text = _masked(b"\n".join(tail.lines()).decode(errors="replace"))
        yield [build_output.plain(line) for line in text.splitlines()]


def _complaint(output: list[str]) -> str:
    if not build_output.backend_failed(output):
        return "\n".join(output[-_LINES_SHOWN:]).rstrip()
    errors = build_output.errors(output)
    package = build_output.failed_requirement(output).partition(" @ file:")[0]
    if package:
        return f"`{package}` cannot be built:\n{errors}"
    return errors


def _masked(text: str) -> str:
    return hide_logins(text, os.environ.get(INSTALLER_VARIABLE, ""))
