"""Starts the probe, pytest and its workers, each under a keeper that outlives it.

With preloading, torch is imported here once and every process is a fork. Without, each fork executes a new Python.
"""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import socket
import sys
import threading
from pathlib import Path

from ..._protocol.job import Job, Record, Round
from ..._protocol.journal import Journal
from ..compat import preload
from . import family as processes
from .shim import SOCKET_NAME


def serve(root: Path, folder: Path, preloading: bool) -> list[str]:
    """Returns only in a forked process, with the arguments of the role that it is to play."""
    listener = socket.socket(socket.AF_UNIX)
    with contextlib.ExitStack() as restore:
        restore.callback(os.chdir, os.getcwd())
        os.chdir(folder)
        listener.bind(f"{SOCKET_NAME}.new")
        listener.listen(256)
        os.rename(f"{SOCKET_NAME}.new", SOCKET_NAME)
    if preloading:
        preload.import_torch(root / "project")
    hashes_are_due = preloading and Job.load(root / "job.json").device != "cpu"
    # The supervisor holds the other end of standard input: end of file means that it is gone.
    lifeline = os.dup(0)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        if lifeline in select.select([listener.fileno(), lifeline], [], [])[0]:
            os._exit(0)
        link, _ = listener.accept()
        if os.fork() == 0:
            listener.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            arguments = _start(link, lifeline)
            if not preloading:
                os.execv(sys.executable, [sys.executable, "-u", str(root / "agent"), *arguments])
            preload.after_fork()
            return arguments
        link.close()
        if hashes_are_due:  # the first process is the probe, and its GPU takes as long to start
            preload.hash_compiler()
            hashes_are_due = False


def _start(link: socket.socket, lifeline: int) -> list[str]:
    _, pipes, _, _ = socket.recv_fds(link, 1, 2)
    with link.makefile("rb") as reader:
        request: Record = json.loads(reader.readline())
    stem = Path(request["folder"], f"{request['role']}-{os.getpid()}")
    journal = Journal(stem.with_suffix(".jsonl"))
    os.setpgid(0, 0)  # a kill of the supervisor's group must leave the keeper to clean up
    processes.adopt_orphans()
    pid = os.fork()
    if pid:
        for pipe in pipes:
            os.close(pipe)
        _keep(pid, journal, lifeline)
    link.close()
    os.close(lifeline)
    os.setsid()
    journal.write("spawn", pid=os.getpid())
    log = os.open(stem.with_suffix(".log"), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    is_worker = request["role"] == "worker"
    for target, source in enumerate([pipes[0], pipes[1] if is_worker else log, log]):
        os.dup2(source, target)
    for descriptor in (*pipes, log):
        os.close(descriptor)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    if is_worker:
        os.environ.update(Round.load(stem.with_name("round.json")).bindings[request["slot"]])
        with contextlib.suppress(OSError):  # out of memory, the kernel should take a worker and spare the supervisor
            Path("/proc/self/oom_score_adj").write_text("500")
    return [request["role"], str(stem), str(request["slot"])]


def _keep(pid: int, journal: Journal, lifeline: int) -> None:
    def watch_supervisor() -> None:
        os.read(lifeline, 1)
        processes.send_signal(pid, signal.SIGKILL)

    try:
        threading.Thread(target=watch_supervisor, daemon=True).start()
        while (ended := os.wait())[0] != pid:
            pass
        # A forked child that still holds the worker's pipe would hide the death from xdist.
        processes.send_signal(-pid, signal.SIGKILL)
        processes.kill_descendants()
        journal.write("exit", status=os.waitstatus_to_exitcode(ended[1]))
    finally:
        os._exit(0)
