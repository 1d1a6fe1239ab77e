"""Runs pytest as many times as it takes for every planned test to have a result."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ..._protocol.exits import describe_exit
from ..._protocol.job import RED, WORKER_ROW, Job, JobError, Record, Round
from ..._protocol.journal import Tail
from ..processes.events import Events
from .launcher import Launcher
from .watch import Watched

_FAILED, _INTERRUPTED, _USAGE_ERROR, _NO_TESTS = 1, 2, 4, 5
_IDLE_DEATHS_TOLERATED = 8


class PreloadUnsafeError(Exception):
    pass


class UsageError(JobError):
    """pytest refused its arguments."""


class Rounds:
    def __init__(self, job: Job, events: Events, template: Round, new_cache: Callable[[], dict[str, str]]) -> None:
        self._job, self._events, self._template, self._new_cache = job, events, template, new_cache
        self._plan: list[str] | None = None
        self._alone: set[str] = set()
        self._attempts: dict[str, list[str]] = {}
        self._extra_rows: set[str] = set()
        self._maxfail = 0
        self._idle_deaths = 0
        self._abandoned = False

    def run(self, launcher: Launcher) -> None:
        """May be called again, with another launcher, after PreloadUnsafeError."""
        status, last_words = 0, ""
        while (next_round := self._next_round()) is not None:
            before = self._progress()
            status, last_words = self._play(launcher, next_round)
            if self._progress() == before:
                raise self._failure(status, last_words)
        if self._waiting():
            raise JobError(f"pytest stopped early, as -x or --maxfail={self._maxfail} asks.")
        # A plugin can fail a session in which no test failed, as pytest-cov does, and so can a crash at exit.
        failed_before = self._extra_rows or any(RED.intersection(outcomes) for outcomes in self._attempts.values())
        if status not in (0, _NO_TESTS) and not (failed_before and status in (_FAILED, _INTERRUPTED)):
            raise self._failure(status, last_words)

    def _progress(self) -> tuple[object, ...]:
        return self._plan is None, len(self._template.quarantined), sum(map(len, self._attempts.values()))

    def _red(self) -> list[str]:
        return [test for test, outcomes in self._attempts.items() if outcomes[-1] in RED]

    def _waiting(self) -> list[str]:
        return [test for test in self._plan or () if test not in self._attempts and test not in self._extra_rows]

    def _stopped_by_maxfail(self) -> bool:
        return 0 < self._maxfail <= len(self._red())

    def _next_round(self) -> Round | None:
        if self._plan is None:
            return self._template
        tests = [] if self._stopped_by_maxfail() else self._waiting()
        retrying = not tests
        if retrying:
            tests = [test for test in self._red() if len(self._attempts[test]) <= self._job.retries]
        if not tests:
            return None
        shared = [test for test in tests if test not in self._alone]
        bindings = self._template.bindings[: len(shared)] if shared else [{}]
        return replace(self._template, bindings=bindings, select=shared or tests, one_test_each=retrying)

    def _play(self, launcher: Launcher, current: Round) -> tuple[int, str]:
        folder = launcher.new_folder()
        current.save(folder / "round.json")
        watched: dict[Path, Watched] = {}
        log: Tail | None = None
        self._abandoned = False
        last_news = time.monotonic()
        # A retry must not be decided by what the failed attempt left in the compile cache.
        env = self._new_cache() if current.one_test_each else {}
        for news in launcher.follow("controller", folder, watched, env):
            controller = next((process for process in watched.values() if process.role == "controller"), None)
            if controller is None:
                continue
            log = log or Tail(controller.log)
            self._events.log(b"\n".join(log.lines()).decode(errors="replace"))
            for process, record in news:
                self._handle(process, record)
            live = [process for process in watched.values() if process.status is None]
            if self._abandoned:
                for process in live:
                    process.kill()
            if news or any(process.limit is not None for process in live):
                last_news = time.monotonic()
            elif time.monotonic() - last_news > self._job.import_timeout:
                controller.kill(dump_stacks=True)
                raise JobError(f"pytest hung outside any test:\n{controller.last_words()['details'][:3000]}")
        if controller is None:
            raise JobError("pytest could not be started. See run.log.")
        return 0 if self._abandoned else controller.status or 0, "\n".join(controller.last_words().values()).strip()

    def _handle(self, process: Watched, record: Record) -> None:
        kind = record["kind"]
        if kind == "session":
            self._maxfail = record["maxfail"]
        elif kind == "plan":
            self._plan, self._alone = record["tests"], set(record["alone"])
            self._events.send("plan", tests=record["tests"], elsewhere=record["elsewhere"])
        elif kind == "result":
            self._record(record["id"], record["result"])
        elif kind == "uncollected":
            self._add_row(record["id"], record["result"])
        elif kind == "mismatch":
            self._events.send("problem", text=_mismatch_text(record))
        elif kind == "retire":
            self._template.check_device = True
            self._events.log(f"Replacing a worker: {record['reason']}")
        elif kind == "stop":
            raise JobError(f"a test stopped the run: {record['reason']}")
        elif kind == "device-lost":
            raise _device_lost(record["reason"])
        elif kind == "preload-unsafe":
            raise PreloadUnsafeError(record["reason"])
        elif kind == "exit" and process.role == "worker" and not self._abandoned:
            self._worker_ended(process)

    def _record(self, test: str, result: Record) -> None:
        self._idle_deaths = 0
        self._attempts.setdefault(test, []).append(result["outcome"])
        self._events.send("result", id=test, result=result)

    def _add_row(self, name: str, result: Record) -> None:
        """A result that belongs to no test. Every worker meets the same broken module, so it is sent once."""
        name = name if name not in ("", ".") else "(collection)"
        if name not in self._extra_rows:
            if result["outcome"] in RED:
                self._extra_rows.add(name)
            if result["outcome"] == "error" and any(arg.startswith(f"{name}::") for arg in self._job.pytest_args):
                self._template.quarantined.append(name)
            self._events.send("result", id=name, result=result)

    def _worker_ended(self, worker: Watched) -> None:
        if worker.phase == "leaving" or (worker.phase in ("done", "exiting") and worker.status == 0):
            return
        self._template.check_device = True
        if worker.phase == "testing":
            self._record(worker.subject, worker.death("running this test"))
        elif worker.phase == "checking":
            raise _device_lost(worker.death("starting the device")["message"])
        elif worker.phase == "importing" and worker.subject not in self._template.quarantined:
            self._add_row(worker.subject, worker.death("importing this module"))
            self._template.quarantined.append(worker.subject)
            self._abandoned = True
        elif worker.phase in ("starting", "importing"):
            death = worker.death("loading conftest.py or a plugin")
            raise JobError(f"{death['message']}:\n{(death['details'] + death['output'])[:3000]}")
        else:
            self._add_row(WORKER_ROW, worker.death("between tests" if worker.phase == "idle" else "exiting"))
            self._idle_deaths += worker.phase == "idle"
            if self._idle_deaths > _IDLE_DEATHS_TOLERATED * len(self._template.bindings):
                raise JobError("workers keep dying before they start a test. See run.log.")

    def _failure(self, status: int, last_words: str) -> JobError:
        text = f"pytest {describe_exit(status)}:\n{last_words[-2000:]}"
        if status in (0, _NO_TESTS) and self._plan is not None:
            return JobError(
                f"pytest did not collect {len(self._waiting())} of the planned tests, such as {self._example()}"
            )
        return UsageError(text) if status == _USAGE_ERROR and "conftest" not in last_words else JobError(text)

    def _example(self) -> str:
        return next(iter(self._waiting() + self._red()), "")


def _device_lost(reason: str) -> JobError:
    return JobError(f"the device is gone: a new process cannot use it ({reason}). Reset it, or reboot, and run again.")


def _mismatch_text(record: Record) -> str:
    lines = [f"  only in one: {test}" for test in record["first"]]
    lines += [f"  only in another: {test}" for test in record["second"]]
    return "test ids differ between workers. Give these parameters fixed `ids=`:\n" + "\n".join(lines)
