"""The entry point of every agent process: `python JOB/agent [ROLE ...]`."""

from __future__ import annotations

import atexit
import contextlib
import faulthandler
import gc
import io
import os
import sys
import threading
from pathlib import Path
from typing import NoReturn

from .._protocol.job import Job, Round
from .._protocol.journal import Journal
from .compat import preload
from .processes import family as processes
from .processes import forkserver, sharing

_THREAD_GRACE_SECONDS = 2.0


class Seat:
    """This process's place in the job."""

    def __init__(self, root: Path, stem: Path, slot: int) -> None:
        self.root = root
        self.stem = stem
        self.slot = slot
        self.job = Job.load(root / "job.json")
        self.journal = Journal(stem.with_suffix(".jsonl"))

    def load_round(self) -> Round:
        return Round.load(self.stem.with_name("round.json"))


seat: Seat


def main() -> int:
    global seat  # noqa: PLW0603
    root = Path(__file__).resolve().parents[3]
    arguments = sys.argv[1:]
    if not arguments:
        from .supervisor.main import supervise

        return supervise(root)
    sys.path.insert(0, str(root / "project"))  # as `python -m pytest` does
    if arguments[0] == "forkserver":
        arguments = forkserver.serve(root, Path(arguments[1]), preloading=arguments[2] == "preload")
    role, stem, slot = arguments
    seat = Seat(root, Path(stem), int(slot))
    faulthandler.enable()
    stacks = os.open(seat.stem.with_suffix(".stacks"), os.O_WRONLY | os.O_CREAT, 0o600)
    faulthandler.register(processes.DUMP_STACKS, file=stacks, all_threads=True)
    status = 1
    try:
        status = {"probe": _probe, "controller": _controller, "worker": _worker}[role]()
    finally:
        _exit_despite_leftovers(status)
    if role == "controller":
        # It ran no test, so finalizing torch would prove nothing. `multiprocessing` ends its children this way too.
        threading._shutdown()  # type: ignore[attr-defined]
        _exit_without_finalizing(status)
    return status


def _probe() -> int:
    from .prepare.probe import report

    report(seat.job, seat.journal)
    os._exit(0)  # finalizing torch takes a second, and proves nothing here


def _controller() -> int:
    import pytest

    arguments = ["-p", f"{__package__}.testing.plugin", *seat.job.pytest_args]
    sys.argv = ["pytest", *arguments]
    return int(pytest.main(arguments))


def _worker() -> int:
    preload.watch_for_torch_import()
    sharing.watch_exit_handlers(seat.root / "project")
    sys.argv = ["-c"]
    exec(eval(sys.stdin.readline()), {"__name__": "__main__"})  # execnet's own bootstrap line
    seat.journal.write("released")
    return 0


def _exit_despite_leftovers(status: int) -> None:
    """Python waits at exit for threads and `multiprocessing` children. Exit handlers still get to run, and to crash."""
    if "multiprocessing" in sys.modules:
        for child in sys.modules["multiprocessing"].active_children():
            child.kill()
    threads_ended = threading.Event()
    atexit.register(threads_ended.set)  # registered last, so it runs first

    def leave() -> None:
        if not threads_ended.wait(_THREAD_GRACE_SECONDS):
            _exit_without_finalizing(status)

    if any(not thread.daemon and thread is not threading.main_thread() for thread in threading.enumerate()):
        threading.Thread(target=leave, daemon=True).start()


def _exit_without_finalizing(status: int) -> NoReturn:
    atexit._run_exitfuncs()
    for found in gc.get_objects():
        if issubclass(type(found), io.IOBase):  # a plugin may never close its report
            with contextlib.suppress(Exception):
                found.flush()
    os._exit(status)
