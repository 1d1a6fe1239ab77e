"""Puts a process's exit status into words."""

from __future__ import annotations

import signal


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    try:
        name = signal.Signals(-status).name
    except ValueError:
        name = f"signal {-status}"
    return f"was killed by {name}" + (", most often for lack of memory" if name == "SIGKILL" else "")
