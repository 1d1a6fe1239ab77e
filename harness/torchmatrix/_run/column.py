"""Executes one column, and stores each thing that it learns at once."""

import contextlib
import errno
import os
import re
import traceback
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from torchmatrix import __version__
from torchmatrix._base.errors import TorchmatrixError, UsageError
from torchmatrix._base.files import cache_folder, digest
from torchmatrix._base.processes import holding, interrupts
from torchmatrix._base.text import without_credentials
from torchmatrix._protocol.scrub import Scrubber
from torchmatrix._results.storage import known
from torchmatrix._results.storage.record import LAYER, LOCK, ColumnRecord
from torchmatrix._results.storage.writer import ColumnWriter
from torchmatrix._run import environment, jobs
from torchmatrix._run.environment import Contents
from torchmatrix._run.invocation import invocation_of, selection_of
from torchmatrix._run.plan import ColumnPlan
from torchmatrix._run.progress import Display
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.interface import Launch, Task
from torchmatrix._stacks.lockfile import Lock


def shards(plan: ColumnPlan, workspace: Workspace) -> list[tuple[int, int]]:
    count = plan.stack.settings.slurm.shards if plan.runtime.name == "slurm" else 1
    if count > 1 and plan.options.shard == (1, 1):
        return [(index, count) for index in range(1, count + 1)]
    return [plan.options.shard]


def _new_record(plan: ColumnPlan, workspace: Workspace, shard: tuple[int, int]) -> ColumnRecord:
    scrubber = Scrubber(jobs.secrets(plan.stack).values())
    return ColumnRecord(
        torchmatrix=__version__,
        id=plan.id,
        required=(plan.options.on_missing or ("fail" if os.environ.get("CI") else "skip")) == "fail",
        require_device_use=plan.options.require_device_use,
        facts={"vendor": plan.stack.vendor.name, "runtime": plan.runtime.name},
        source=workspace.project.digest,
        selection=selection_of(workspace, scrubber.hide),
        invocation=invocation_of(plan, workspace, scrubber.hide),
        shard=shard,
        started=datetime.now(UTC).isoformat(),
    )


class _Shard:
    """Takes one agent's events."""

    def __init__(self, run: "ColumnRun", writer: ColumnWriter) -> None:
        self._run, self.writer = run, writer
        self._known: list[known.KnownFailure] = []
        self._seen: set[str] = set()
        self.done = False

    def on_failure(self, text: str) -> None:
        self.writer.record.problems.append(text)

    def on_line(self, line: str) -> None:
        run, writer, event = self._run, self.writer, environment.parse_event(line)
        match event["event"]:
            case "log":
                writer.append("run.log", run.scrubber.hide(event["text"]))
            case "step":
                run.display.step(run.plan.id, event["text"])
            case "note":
                run.note(event["text"])
            case "facts":
                self._take_facts(event["facts"], event["packages"])
            case "plan":
                writer.set_plan(event["tests"], event["elsewhere"])
                run.display.planned(run.plan.id, len(event["tests"]))
            case "result":
                self._take_result(event["id"], known.judge(event["id"], event["result"], self._known))
            case "file":
                writer.add_to_artifact(event["name"], event["data"])
            case "problem":
                run.bad_usage |= event.get("usage", False)
                if event["text"] not in writer.record.problems:
                    self.on_failure(event["text"])
                    writer.save()
            case "done":
                self.done = True

    def _take_facts(self, facts: dict[str, Any], packages: Mapping[str, str]) -> None:
        hardware = self._run.plan.devices.hardware
        facts["arch"] = facts.get("arch") or ", ".join(sorted({gpu.arch for gpu in hardware.gpus}))
        self.writer.record.facts |= {**facts, **({"driver": hardware.driver} if hardware.driver else {})}
        self.writer.set_packages(packages)
        self.writer.save()
        if "torch" in facts:
            self._known = [
                entry for entry in self._run.workspace.known_failures if entry.applies_to(self.writer.record.facts)
            ]

    def _take_result(self, test: str, result: dict[str, Any]) -> None:
        self.writer.add_result(test, result)
        self._run.display.result(self._run.plan.id, test, result["outcome"], is_retry=test in self._seen)
        self._seen.add(test)
        self._run.missing_modules.update(
            re.findall(r"(?:No module named|could not import) '(\w+)", result.get("message", ""))
        )


class ColumnRun:
    """Creating one marks the column incomplete. It is also the Progress of its own build."""

    def __init__(self, plan: ColumnPlan, workspace: Workspace, display: Display) -> None:
        self.plan, self.workspace, self.display = plan, workspace, display
        self.scrubber = Scrubber(jobs.secrets(plan.stack).values())
        self.bad_usage = False
        self.missing_modules: set[str] = set()
        out = workspace.config.path("out")
        self._shards = [
            _Shard(self, ColumnWriter(out, _new_record(plan, workspace, shard))) for shard in shards(plan, workspace)
        ]

    @property
    def folders(self) -> list[Path]:
        return [shard.writer.folder for shard in self._shards]

    def step(self, text: str) -> None:
        self.display.step(self.plan.id, text)

    def note(self, text: str) -> None:
        self.display.say(f"{self.plan.id}: {text}")
        for shard in self._shards:
            shard.writer.record.notes.append(text)

    def log(self, line: str) -> None:
        self.display.detail(self.plan.id, line)
        self._shards[0].writer.append("build.log", line)

    def execute(self, durations: Mapping[str, float], shard_durations: Mapping[str, float]) -> None:
        """Whatever goes wrong costs this column alone."""
        problem = self.plan.no_device or self.plan.unreachable
        try:
            if not problem:
                interrupts.check()
                self._build_and_run(durations, shard_durations)
        except TorchmatrixError as error:
            problem, self.bad_usage = self.scrubber.hide(str(error)), isinstance(error, UsageError)
        except OSError as error:
            fix = "Free some space; `torchmatrix clean` helps." if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
            problem = f"{error.filename or 'a file'} cannot be used: {error.strerror or error}. {fix}".strip()
        except Exception as error:
            problem = f"a fault in torchmatrix: {error!r}. Please report it, with the traceback in build.log."
            self.log(self.scrubber.hide(without_credentials(traceback.format_exc())))
        for shard in self._shards:
            record = shard.writer.record
            if not shard.done and (problem or not record.problems):
                record.problems.append(problem or "the job ended before its last event. See run.log.")
            record.status = "not-run" if self.plan.no_device else record.status
            try:
                shard.writer.finish()
            except OSError as error:  # the folder still says that it is incomplete
                self.display.say(f"{self.plan.id}: {problem or error.strerror}", "red")
        self.display.finished(self.plan.id)

    def _build_and_run(self, durations: Mapping[str, float], shard_durations: Mapping[str, float]) -> None:
        plan, workspace = self.plan, self.workspace
        contents = environment.contents(plan, workspace, self)
        self._store_lock(contents)
        built = plan.runtime.build(contents.recipe, self)
        job = replace(jobs.make(plan, workspace, contents, durations), shard_durations=dict(shard_durations))
        tasks = []
        for shard in self._shards:
            shard.writer.record.facts |= {
                "environment": built,
                **({"host": shard.writer.record.invocation.host} if plan.host else {}),
            }
            tasks.append(Task(replace(job, shard=list(shard.writer.record.shard)), shard.on_line, shard.on_failure))
        with self._turn_on_gpu():
            plan.runtime.run(
                Launch(plan.stack, built, workspace.project, plan.devices, jobs.secrets(plan.stack)), tasks, self
            )
        for module in sorted(self.missing_modules):
            if contents.target and (extra := contents.needs.extra_providing(module, contents.target)):
                self.note(
                    f'`{module}` cannot be imported. The project\'s `{extra}` extra has it: add "{extra}" to `extras`.'
                )

    def _store_lock(self, contents: Contents) -> None:
        chosen = contents.recipe.chosen
        for shard in self._shards:
            shard.writer.record.facts["lock"] = chosen.origin if chosen else "none"
            if chosen:
                shard.writer.record.facts["lock_digest"] = chosen.lock.digest
                shard.writer.write(LOCK, chosen.lock.render())
                if pins := [pin for pin in contents.recipe.layer.pins if pin.version and pin.hashes]:
                    shard.writer.write(LAYER, Lock(pins).render())

    def _turn_on_gpu(self) -> contextlib.AbstractContextManager[None]:
        hardware = self.plan.devices.hardware
        if not hardware.gpus:
            return contextlib.nullcontext()
        gpu = digest(self.plan.runtime.machine_name, self.plan.stack.vendor.backend, hardware.env)
        return holding(
            cache_folder("locks") / f"gpu-{gpu}.lock", lambda: self.step("waiting for another run on this GPU")
        )
