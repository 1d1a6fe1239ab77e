"""Follows one process from outside through its journal: what it is doing, and for how long."""

from __future__ import annotations

import signal
import time
from pathlib import Path

from ..._protocol.exits import describe_exit
from ..._protocol.job import Job, JobError, Record
from ..._protocol.journal import Tail
from ..._protocol.scrub import file_ends
from ..processes import family as processes

_EXIT_SECONDS = 30.0
_DUMP_SECONDS = 0.3
_OWN_LIMIT_GRACE_SECONDS = 5.0
# The phase that each kind of record starts.
_PHASES = {
    "spawn": "starting",
    "import": "importing",
    "imported": "starting",
    "collection": "idle",
    "session": "idle",
    "check-device": "checking",
    "start": "testing",
    "result": "idle",
    "finished": "done",  # it may be kept until all the others are done too
    "released": "exiting",
    "retire": "leaving",
    "stop": "leaving",
    "device-lost": "leaving",
    "preload-unsafe": "leaving",
}


class Watched:
    def __init__(self, journal: Path, job: Job) -> None:
        self.role = journal.name.partition("-")[0]
        self.phase = "starting"
        self.subject = ""
        self.since = time.monotonic()
        self.limit: float | None = None
        self.timed_out = False
        self.status: int | None = None
        self.log = journal.with_suffix(".log")
        self._job = job
        self._tail = Tail(journal)
        self._pid = 0
        self._plugin_limit: float | None = None
        self._keeper = int(journal.stem.partition("-")[2])
        self._output_at_timeout = ""

    def poll(self) -> list[Record]:
        keeper_is_gone = not processes.exists(self._keeper)
        # The signal that asks for the stacks can wake a hung test. It has timed out all the same.
        records = [
            record for record in self._tail.records() if not (self.timed_out and record.get("id") == self.subject)
        ]
        for record in records:
            if record["kind"] == "spawn":
                self._pid = record["pid"]
            elif record["kind"] == "exit":
                self.status = record["status"]
            # A worker that is let go before it is done has failed in whatever it was doing.
            is_early = record["kind"] == "released" and self.phase != "done"
            if record["kind"] in _PHASES and not self.timed_out and not is_early:
                self.phase, self.subject, self.since = _PHASES[record["kind"]], record.get("id", ""), record["at"]
                self.limit, self._plugin_limit = self._limit(record), record.get("plugin_limit")
        if keeper_is_gone and self.status is None:
            raise JobError(f"the process that watches a {self.role} died. Check `dmesg` for a lack of memory.")
        return records

    def _limit(self, record: Record) -> float | None:
        if self.phase == "testing":
            own = record["limit"]
            return max(self._job.test_timeout, own + _OWN_LIMIT_GRACE_SECONDS if own else 0)
        if self.phase in ("exiting", "leaving"):
            return min(_EXIT_SECONDS, self._job.import_timeout)
        return None if self.phase in ("idle", "done") else self._job.import_timeout

    def enforce_limit(self) -> None:
        if self.limit is not None and time.monotonic() - self.since > self.limit and not self.timed_out:
            self.timed_out, self._output_at_timeout = True, self.last_words()["output"]
            self.kill(dump_stacks=True)

    def kill(self, *, dump_stacks: bool = False) -> None:
        if self._pid and self.status is None:
            if dump_stacks:
                processes.send_signal(self._pid, processes.DUMP_STACKS)
                time.sleep(_DUMP_SECONDS)
            processes.send_signal(self._pid, signal.SIGKILL)

    def last_words(self) -> Record:
        """The stack dump or fatal error, and what the process printed last."""
        captured = sorted(self.log.parent.glob(f"{self.log.stem}.capture*"))
        return {
            "details": (file_ends(self.log.with_suffix(".stacks")) + file_ends(self.log)).strip(),
            "output": self._output_at_timeout or "\n".join(filter(None, map(file_ends, captured))),
        }

    def death(self, doing: str) -> Record:
        """The result for whatever the process was doing when it died."""
        result = {**self.last_words(), "duration": time.monotonic() - self.since}
        if self.timed_out:
            return {**result, "outcome": "timeout", "message": f"Timeout: still {doing} after {self.limit:g} s"}
        # pytest-timeout's thread method exits with 1, and says why only on a stream that xdist discards.
        if self.status == 1 and self._plugin_limit and result["duration"] >= self._plugin_limit:
            return {
                **result,
                "outcome": "timeout",
                "message": f"Timeout: pytest-timeout ended the worker while {doing}",
            }
        ending = describe_exit(self.status or 0)
        return {**result, "outcome": "crashed", "message": f"Crash: the worker {ending} while {doing}"}
