"""The supervisor's handle on a fork server."""

from __future__ import annotations

import select
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from ..._protocol.exits import describe_exit
from ..._protocol.job import Job, JobError, Record
from ..._protocol.scrub import file_ends
from ..processes import family as processes
from ..processes.shim import SOCKET_NAME
from .watch import Watched

_POLL_SECONDS = 0.1
_SHORT_POLL_SECONDS = 0.005
# The first import of torch from a cold disk, with no bytecode, is no fault of the tests.
_SERVER_START_SECONDS = 600.0


class Launcher:
    def __init__(self, root: Path, job: Job, python: str, env: dict[str, str], *, preload: bool) -> None:
        self.preload = preload
        self._root, self._job, self._python, self._env = root, job, python, env
        self._folder = Path(tempfile.mkdtemp(prefix="run-", dir=root))
        self._log = self._folder / "server.log"
        with self._log.open("wb") as log:
            self._server = subprocess.Popen(
                [python, "-u", str(root / "agent"), "forkserver", str(self._folder), "preload" if preload else "plain"],
                cwd=root / "project",
                env=env,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
            )
        while not (self._folder / SOCKET_NAME).exists():
            self._check_server()
            time.sleep(_SHORT_POLL_SECONDS)

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="round-", dir=self._folder))

    def follow(
        self, role: str, folder: Path, watched: dict[Path, Watched], env: dict[str, str] | None = None
    ) -> Iterator[list[tuple[Watched, Record]]]:
        """Starts a process, and yields what it and its workers journal, tick by tick, until all have ended."""
        shim = subprocess.Popen(
            [
                self._python,
                "-I",
                "-S",
                str(Path(__file__).parents[1] / "processes/shim.py"),
                self._folder,
                role,
                folder,
                "0",
            ],
            cwd=self._root / "project",
            env={**self._env, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,  # only so that its end wakes us
        )
        assert shim.stdout is not None
        started = time.monotonic()
        while True:
            shim_ended = shim.poll() is not None
            for journal in sorted(folder.glob("*.jsonl")):
                if journal not in watched:
                    watched[journal] = Watched(journal, self._job)
            live = [process for process in watched.values() if process.status is None]
            yield [(process, record) for process in live for record in process.poll()]
            if shim_ended and all(process.status is not None for process in watched.values()):
                shim.stdout.close()
                return
            for process in live:
                process.enforce_limit()
                if process.limit is not None and time.monotonic() - process.since > 2 * process.limit + 60:
                    raise JobError("a process cannot be killed, which points to a hung GPU driver. Check `dmesg`.")
            if not watched and time.monotonic() - started > _SERVER_START_SECONDS:
                raise JobError(f"importing torch took more than {_SERVER_START_SECONDS:g} s. Check the GPU driver.")
            self._check_server()
            if select.select([shim.stdout], [], [], _POLL_SECONDS)[0]:
                time.sleep(_SHORT_POLL_SECONDS)

    def _check_server(self) -> None:
        if (status := self._server.poll()) is not None:
            raise JobError(f"Python {describe_exit(status)} on start-up:\n{file_ends(self._log, 2000)}")

    def close(self) -> None:
        self._server.kill()
        self._server.communicate()
        processes.kill_descendants()
