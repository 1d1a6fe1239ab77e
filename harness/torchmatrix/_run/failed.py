"""`run --failed`: runs each stored column's red and missing tests again, and updates those cells.

A red row goes only once what it stood for has run again.
"""

import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from torchmatrix._base.errors import Exit, UsageError
from torchmatrix._base.processes import interrupts
from torchmatrix._base.text import plural
from torchmatrix._results.model import Column, Status, exit_status
from torchmatrix._results.storage import folder, load, results_folder, update
from torchmatrix._run import again, failed_choice
from torchmatrix._run.column import folders_by_shard
from torchmatrix._run.execute import RunSummary, execute, locking_column, unless_interrupted
from torchmatrix._run.plan import plan_columns
from torchmatrix._run.progress import Display
from torchmatrix._run.workspace import Workspace
from torchmatrix._vendors.targets import NONE


def run_failed(workspace: Workspace, display: Display) -> RunSummary:
    out = workspace.config.path("out")
    chosen_ids = [column.id for column in failed_choice.chosen_columns(workspace, out)]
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
            with locking_column(out, column_folder.name, display):
                _ColumnRerun(column_folder, workspace, display).run()
    return _summarize([column for column in load.results_folder(out) if column.id in chosen_ids])


class _ColumnRerun:
    """Runs in a hidden folder, so that the stored column changes only once there is something to put into it."""

    def __init__(self, stored: Path, workspace: Workspace, display: Display) -> None:
        self._stored = stored
        self._workspace = workspace
        self._display = display
        self._part = folder.read(stored)
        self._column = self._part.column
        self._scratch = workspace.config.path("out") / ".failed" / stored.name

    def run(self) -> None:
        try:
            if failed_choice.leaves_its_device(self._column, self._workspace.typed):
                self._say("it stays as it is, since a run with `--device cpu` cannot answer for its GPU.", "yellow")
            elif self._column.target and self._workspace.typed.audit:
                self._say("it stays as it is, since a target computes no values for --audit to check.", "yellow")
            elif failed_choice.must_run_whole(self._part):
                self._run_whole("what is wrong belongs to no single test")
            elif rows := failed_choice.rows_to_run(self._column, self._workspace.typed.only):
                self._run_rows(rows)
            else:
                self._say("--only names none of its red or missing rows, so nothing ran.")
        finally:
            shutil.rmtree(self._scratch, ignore_errors=True)

    def _run_whole(self, reason: str) -> None:
        typed = self._workspace.typed
        if typed.only or failed_choice.may_deselect(typed):
            self._say(
                f"every test must run again, since {reason}. Until then it stays as it is. "
                "Run `--failed` without --only, --suite and arguments for pytest.",
                "yellow",
            )
            return
        self._say(f"running every test again, since {reason}")
        if fresh := self._run(only=self._column.selection.get("only", []), shard=self._part.shard, failed=False):
            update.replace_cells(self._stored, fresh)

    def _run_rows(self, rows: Sequence[str]) -> None:
        """Run the rows. For those that are no longer collected, run their functions, then modules, then all."""
        self._say(f"running {plural(len(rows), 'red or missing row')} again")
        may_deselect = failed_choice.may_deselect(self._workspace.typed)
        updated: set[str] = set()
        for make_search in (failed_choice.by_own_id, failed_choice.by_function, failed_choice.by_module):
            search = make_search(rows, self._column)
            if not search.names:
                continue
            if search.names != list(rows):
                self._say(f"{rows[0]} is no longer collected, so running {search.names[0]}")
            fresh = self._run(only=search.names, shard=(1, 1), failed=True)
            if fresh is None:
                return
            if may_deselect:
                update.update_cells(self._stored, fresh)
                return
            fresh_column = folder.read(fresh).column
            answered = search.answered_by(fresh_column)
            updated = update.update_cells(self._stored, fresh, dropped_unless_planned=answered, updated_before=updated)
            rows = [row for row in rows if row not in answered]
            # One more run would take the place of this one's problems.
            if not rows or fresh_column.problems or interrupts.signal_number:
                return
        self._run_whole(f"{rows[0]} is no longer collected, and may have moved")

    def _run(self, **selection: Any) -> Path | None:
        """Run the column as it ran before. Return the new column's folder, or None if it never got to its tests."""
        column = self._column
        if not column.invocation.get("stack"):
            raise UsageError(f"column {column.id} does not say how it ran. Run its stack again, without --failed.")
        shutil.rmtree(self._scratch, ignore_errors=True)
        workspace = again.workspace_for(column, self._workspace).with_flags(
            out=str(self._scratch),
            label=column.id,
            on_missing="fail",
            chosen_values=[],  # --axis has chosen the column, whose stack names its values
            targets=column.invocation.get("targets") or [NONE],  # so has --as
            slurm={"shards": 1},  # one column's tests are too few for an array of jobs
            **selection,
        )
        plan, *others = plan_columns(workspace)
        if others:
            raise UsageError(f"the config now makes several columns of {column.id}. Run them without --failed.")
        summary = execute(workspace, [plan], self._display)
        (fresh,) = folders_by_shard(plan, self._scratch).values()
        fresh_part = folder.read(fresh)
        reasons = "\n".join(fresh_part.column.reasons)
        if summary.status == Exit.USAGE:
            raise UsageError(reasons)
        if fresh_part.plan is None:
            update.append_logs(self._stored, fresh)
            self._say(f"its cells stay as they were, because no test ran: {reasons}", "yellow")
            return None
        return fresh

    def _say(self, text: str, style: str = "") -> None:
        self._display.say(f"{self._column.id}: {text}", style)


def _summarize(columns: Sequence[Column]) -> RunSummary:
    columns_by_stack = defaultdict(list)
    for column in columns:
        columns_by_stack[failed_choice.stack_of(column).name].append(column)
    # A stale column that was named still answers for itself.
    status = exit_status([replace(column, stale=False) for column in columns])
    return RunSummary(unless_interrupted(status), columns_by_stack)
