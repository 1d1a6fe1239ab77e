"""`run` and `report`."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import filelock

from torchmatrix._base.errors import Exit, UsageError
from torchmatrix._base.files import cache_folder, digest, write_json
from torchmatrix._base.processes import holding, interrupts
from torchmatrix._report import ci, publish
from torchmatrix._results.analysis import matrix
from torchmatrix._results.model import Column, exit_status
from torchmatrix._results.storage import load
from torchmatrix._results.storage.record import folder_name
from torchmatrix._results.storage.writer import prepare_results_folder
from torchmatrix._run import jobs
from torchmatrix._run.column import ColumnRun, shards
from torchmatrix._run.plan import ColumnPlan, plan_columns
from torchmatrix._run.progress import Display
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes import ownership

_FOLDED_LINES = 500
_SLOW_ENOUGH_TO_REMEMBER = 0.5


@dataclass(frozen=True)
class Outcome:
    status: int
    columns: dict[str, list[Column]]  # this run's own, by the stack's name


def _merge_lock(out: Path) -> filelock.BaseFileLock:
    """Held only briefly, and also after an interrupt, when the report is still to be written."""
    return filelock.FileLock(out / ".locks" / ".merge")


def _earlier(path: str, flag: str) -> list[Column] | None:
    if not path:
        return None
    columns = load.load([path])
    if not any(column.results for column in columns):
        raise UsageError(f"{flag} {path} holds no test result. Give a results folder or a JUnit file.")
    return columns


def _durations(columns: Sequence[Column], name: str) -> dict[str, float]:
    own = [column for column in columns if column.id == name] or columns
    return {
        test: result.duration
        for column in own
        for test, result in column.results.items()
        if result.outcome != "missing"
    }


def _history_file(workspace: Workspace, plan: ColumnPlan) -> Path:
    return cache_folder("durations") / f"{digest(workspace.project.root, plan.stack.vendor.device)}.json"


def _history(workspace: Workspace, plan: ColumnPlan) -> dict[str, float]:
    try:
        return dict(json.loads(_history_file(workspace, plan).read_text(encoding="utf-8")))
    except (OSError, ValueError):
        return {}


def execute(workspace: Workspace, plans: Sequence[ColumnPlan], display: Display) -> Outcome:
    """Runs the columns and stores them. Machines work at the same time, and each does one column after another."""
    out = workspace.config.path("out")
    timings = _earlier(workspace.options.durations, "--durations") or []
    workspace.known_failures, workspace.needs, workspace.project.digest  # noqa: B018 - bad input fails before any change
    if out.resolve() == workspace.project.root:
        raise UsageError("the results cannot go into the project's top folder. Name a folder in it with --out.")
    prepare_results_folder(out)
    ownership.token()
    with contextlib.ExitStack() as locks:
        # Sorted, so that two runs cannot each hold what the other waits for.
        for name in sorted(folder_name(plan.id, shard) for plan in plans for shard in shards(plan, workspace)):
            locks.enter_context(
                holding(out / ".locks" / name, lambda: display.say("Waiting for another run of this column."))
            )
        with _merge_lock(out):
            runs = [ColumnRun(plan, workspace, display) for plan in plans]
        lanes: dict[str, list[ColumnRun]] = defaultdict(list)
        for run in sorted(runs, key=lambda run: not run.plan.no_device):
            lanes[run.plan.runtime.machine_name].append(run)

        def work(lane: list[ColumnRun]) -> None:
            for run in lane:
                run.execute(_history(workspace, run.plan), _durations(timings, run.plan.id))

        with ThreadPoolExecutor(len(lanes)) as pool:
            list(pool.map(work, lanes.values()))
        columns = {run.plan.id: load.own_share(run.folders) for run in runs}
    by_stack: dict[str, list[Column]] = defaultdict(list)
    for plan in plans:
        by_stack[plan.stack.name].append(columns[plan.id])
        times = {**_history(workspace, plan), **_durations([columns[plan.id]], plan.id)}
        with contextlib.suppress(OSError):  # only a hint for the next run's order
            write_json(
                _history_file(workspace, plan),
                {test: time for test, time in times.items() if time > _SLOW_ENOUGH_TO_REMEMBER},
            )
    status = Exit.USAGE if any(run.bad_usage for run in runs) else exit_status(list(columns.values()))
    return Outcome(128 + interrupts.signal_number if interrupts.signal_number else status, by_stack)


def run(workspace: Workspace) -> Outcome:
    jobs.check_pytest_args(workspace)
    out = workspace.config.path("out")
    baseline = _earlier(workspace.options.baseline, "--baseline")  # read first: it may be the folder that we replace
    plans = plan_columns(workspace)
    with interrupts.deferred():
        with ci.inert_output(), Display().shown() as display:
            if workspace.runtimes.automatic_choice:
                display.say(f"Runtime: {workspace.runtimes.automatic_choice}")
            outcome = execute(workspace, plans, display)
        for plan in plans:
            for shard in shards(plan, workspace):
                for log in sorted((out / "columns" / folder_name(plan.id, shard)).glob("*.log")):
                    ci.print_fold(f"{log.parent.name}: {log.name}", _last_lines(log))
        with _merge_lock(out):
            merged = matrix.build(load.results_folder(out), baseline)
            publish.write(merged, out)
        publish.show(merged, out, _shard_note(workspace, outcome))
    return outcome


def _last_lines(log: Path) -> Iterator[str]:
    yield from log.read_text(encoding="utf-8").splitlines()[-_FOLDED_LINES:]


def _shard_note(workspace: Workspace, outcome: Outcome) -> str:
    index, count = workspace.options.shard
    verdict = "passed" if outcome.status == Exit.OK else "did not pass"
    return f"Shard {index}/{count} {verdict}. The column is whole once every shard is merged." if count > 1 else ""


def report(paths: Sequence[str], out: Path, expected: Sequence[str] = (), baseline: str = "") -> Exit:
    earlier = _earlier(baseline, "--baseline")
    merged = matrix.build(load.load(paths, expected), earlier)
    prepare_results_folder(out)
    with _merge_lock(out):
        publish.write(merged, out)
    publish.show(merged, out)
    return exit_status(merged.columns)
