"""`run --failed`: runs each stored column's red and missing tests again, and updates those cells."""

import re
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torchmatrix._base.errors import Exit, UsageError
from torchmatrix._base.processes import acquire_lock, interrupts
from torchmatrix._base.text import plural, suggestion
from torchmatrix._protocol.attempts import ROWS_WITHOUT_A_TEST
from torchmatrix._protocol.outcome import RED, Outcome
from torchmatrix._results.model import Column, Status, exit_status
from torchmatrix._results.storage import folder, load, results_folder, update
from torchmatrix._results.storage.folder import Part
from torchmatrix._run import again
from torchmatrix._run.column import folders_by_shard
from torchmatrix._run.execute import RunSummary, execute
from torchmatrix._run.plan import plan_columns
from torchmatrix._run.progress import Display
from torchmatrix._run.workspace import Workspace


def run_failed(workspace: Workspace, display: Display) -> RunSummary:
    out = workspace.config.path("out")
    chosen_ids = [column.id for column in _chosen_columns(workspace, out)]
    to_rerun = []
    for column_folder in load.column_folders(out):
        column = folder.read(column_folder).column
        if column.id in chosen_ids and column.status in (Status.FAILED, Status.INCOMPLETE):
            to_rerun.append(column_folder)
    if not to_rerun:
        display.say(f"No test in {out} is red or missing, so nothing ran.")
    results_folder.prepare(out)
    for column_folder in to_rerun:
        if not interrupts.signal_number:
            _rerun(workspace, column_folder, display)
    return _summarize([column for column in load.results_folder(out) if column.id in chosen_ids])


def _chosen_columns(workspace: Workspace, out: Path) -> list[Column]:
    """Return the columns that were named, by their id or their stack, or else all that are not stale."""
    columns = load.results_folder(out)
    if not columns:
        raise UsageError(
            f"--failed needs earlier results, and {out} has none. Run without it, or name them with --out."
        )
    if not workspace.typed.stacks:
        return [column for column in columns if not column.stale]
    chosen = []
    for name in workspace.typed.stacks:
        matches = [column for column in columns if column.id == name]
        matches = matches or [column for column in columns if re.match(rf"{re.escape(name)}[@+]", column.id)]
        matches = matches or [column for column in columns if _stack_name(column) == name]
        if not matches:
            raise UsageError(f"{out} has no column `{name}`. {suggestion(name, [column.id for column in columns])}")
        chosen += matches
    return chosen


def _stack_name(column: Column) -> str:
    return re.split("[@+]", column.invocation.get("stack", ""))[0]


def _rerun(workspace: Workspace, stored: Path, display: Display) -> None:
    """Run in a hidden folder, so that the stored column changes only once there is something to put into it."""
    out = workspace.config.path("out")
    scratch = out / ".failed" / stored.name
    lock_file = results_folder.column_lock_file(out, stored.name)
    with acquire_lock(lock_file, lambda: display.say("Waiting for another run of this column.")):
        part = folder.read(stored)
        tests = _tests_to_rerun(part)
        if workspace.typed.only:
            tests = [test for test in workspace.typed.only if test in _red_and_missing(part.column)]
            if not tests:
                return
        shutil.rmtree(scratch, ignore_errors=True)
        try:
            fresh = _run_in(scratch, workspace, part, tests, display)
            _store(stored, fresh, tests, workspace, display)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _red_and_missing(column: Column) -> list[str]:
    return [test for test, result in column.results.items() if result.outcome in RED | {Outcome.MISSING}]


def _tests_to_rerun(part: Part) -> list[str]:
    """Return the red and missing tests, or none if what is wrong belongs to no test, so that all must run."""
    column = part.column
    tests = _red_and_missing(column)
    has_unexplained_problem = column.problems and not column.count({Outcome.MISSING})
    if part.plan is None or part.is_damaged or has_unexplained_problem or ROWS_WITHOUT_A_TEST.intersection(tests):
        return []
    return tests


def _run_in(scratch: Path, workspace: Workspace, part: Part, tests: Sequence[str], display: Display) -> Path:
    """Run the tests, or all if none are given, and return the new column's folder."""
    column = part.column
    if not column.invocation.get("stack"):
        raise UsageError(f"column {column.id} does not say how it ran. Run its stack again, without --failed.")
    changes: dict[str, Any] = {"out": str(scratch), "label": column.id, "on_missing": "fail", "failed": bool(tests)}
    if tests:
        changes["only"] = list(tests)
        display.say(f"{column.id}: running {plural(len(tests), 'red or missing row')} again")
    else:
        changes["only"] = column.selection.get("only", [])
        changes["shard"] = part.shard
        display.say(f"{column.id}: running every test again, since what is wrong belongs to no single test")
    # One column's tests are too few for an array of Slurm jobs.
    rerun = again.workspace_for(column, workspace).with_flags(slurm={"shards": 1}, **changes)
    plan = again.only_plan(plan_columns(rerun), column.id)
    summary = execute(rerun, [plan], display)
    (fresh,) = folders_by_shard(plan, scratch).values()
    if summary.status == Exit.USAGE:
        raise UsageError("\n".join(folder.read(fresh).column.reasons))
    return fresh


def _store(stored: Path, fresh: Path, tests: Sequence[str], workspace: Workspace, display: Display) -> None:
    fresh_part = folder.read(fresh)
    if fresh_part.plan is None:
        update.append_logs(stored, fresh)
        reasons = "\n".join(fresh_part.column.reasons)
        display.say(f"{fresh_part.column.id}: its cells stay as they were, because no test ran: {reasons}", "yellow")
    elif not tests:
        update.replace_cells(stored, fresh)
    elif workspace.typed.typed_pytest_args:  # they may have deselected a test that still exists
        update.update_cells(stored, fresh, dropped_unless_planned=())
    else:
        update.update_cells(stored, fresh, dropped_unless_planned=tests)


def _summarize(columns: Sequence[Column]) -> RunSummary:
    columns_by_stack = defaultdict(list)
    for column in columns:
        columns_by_stack[_stack_name(column)].append(column)
    if interrupts.signal_number:
        return RunSummary(128 + interrupts.signal_number, columns_by_stack)
    # A stale column that was named still answers for itself.
    return RunSummary(exit_status([replace(column, stale=False) for column in columns]), columns_by_stack)
