"""Runs the compiler in a forked process. LLVM may end its process, or print an error and go on."""

from __future__ import annotations

import faulthandler
import gc
import os
import re
import signal
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass

_RAISED = 77
_STANDARD_ERROR = 2
_ERROR_LINE = re.compile(r"^(?:.*: )?(?:error:|LLVM ERROR:|fatal\b|.*Assertion .* failed).*", re.MULTILINE)
_LINES_SHOWN = 5
_LINE_WIDTH = 400


@dataclass(frozen=True)
class Ending:
    status: int  # negative for a signal
    printed: str

    @property
    def has_raised(self) -> bool:
        return self.status == _RAISED

    @property
    def errors(self) -> str:
        """Return the compiler's own error lines, each once."""
        lines = dict.fromkeys(line[:_LINE_WIDTH] for line in _ERROR_LINE.findall(self.printed))
        return "\n".join(list(lines)[:_LINES_SHOWN])

    @property
    def complaint(self) -> str:
        """Say what is wrong with a compile that raised nothing, or nothing."""
        if self.errors or self.status == 0:
            return self.errors
        last_lines = "\n".join(self.printed.strip().splitlines()[-_LINES_SHOWN:])
        if self.status < 0:
            return f"the compiler crashed with {signal.Signals(-self.status).name}\n{last_lines}".strip()
        return f"the compiler ended its process with status {self.status}\n{last_lines}".strip()


def run_forked(work: Callable[[], object]) -> Ending:
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # about threads, whose locks the compiler does not take
            child = os.fork()
        if child == 0:
            _work_and_exit(work, output.fileno())
        try:
            _, status = os.waitpid(child, 0)
        except BaseException:  # such as a plugin's time limit
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
            raise
        output.seek(0)
        return Ending(os.waitstatus_to_exitcode(status), output.read())


def _work_and_exit(work: Callable[[], object], output: int) -> None:
    status = _RAISED
    try:
        gc.disable()  # a collection would copy every page of the parent
        faulthandler.disable()
        os.dup2(output, _STANDARD_ERROR)
        work()
        status = 0
    finally:
        os._exit(status)
