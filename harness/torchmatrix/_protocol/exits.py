"""Puts a process's exit status into words."""

from __future__ import annotations

import signal


def describe_exit(status: int) -> str:
    """Return the end of a sentence about the process. A negative status is a signal, as in `subprocess`."""
    if status >= 0:
        return f"exited with status {status}"
    if -status == signal.SIGKILL:
        return "was killed by SIGKILL, most often for lack of memory"
    try:
        return f"was killed by {signal.Signals(-status).name}"
    except ValueError:
        return f"was killed by signal {-status}"
