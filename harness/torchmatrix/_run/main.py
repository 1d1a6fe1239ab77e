"""`run`: plan the columns, execute them, and merge the report."""

from collections.abc import Sequence
from pathlib import Path

from torchmatrix._base.errors import Exit
from torchmatrix._base.processes import interrupts
from torchmatrix._report import ci, publish
from torchmatrix._results.analysis import matrix
from torchmatrix._results.storage import load, results_folder
from torchmatrix._run import pytest_args
from torchmatrix._run.column import folders_by_shard
from torchmatrix._run.execute import RunSummary, execute
from torchmatrix._run.plan import ColumnPlan, plan_columns
from torchmatrix._run.progress import Display
from torchmatrix._run.workspace import Workspace

_FOLDED_LINES = 500


def run(workspace: Workspace) -> RunSummary:
    pytest_args.check_typed(workspace.options)
    out = workspace.config.path("out")
    baseline = load.earlier_results(workspace.options.baseline, "--baseline")  # first: we may replace that folder
    plans = plan_columns(workspace)
    with interrupts.deferred():
        with ci.inert_output(), Display().shown() as display:
            if workspace.runtimes.automatic_choice:
                display.say(f"Runtime: {workspace.runtimes.automatic_choice}")
            summary = execute(workspace, plans, display)
        _fold_logs(plans, out)
        with results_folder.merge_lock(out):
            merged = matrix.build(load.results_folder(out), baseline)
            publish.write(merged, out)
        publish.show(merged, out, _shard_note(workspace, summary))
    return summary


def _fold_logs(plans: Sequence[ColumnPlan], out: Path) -> None:
    for plan in plans:
        for folder in folders_by_shard(plan, out).values():
            for log in sorted(folder.glob("*.log")):
                last_lines = log.read_text(encoding="utf-8", errors="replace").splitlines()[-_FOLDED_LINES:]
                ci.print_fold(f"{folder.name}: {log.name}", last_lines)


def _shard_note(workspace: Workspace, summary: RunSummary) -> str:
    index, count = workspace.options.shard
    if count == 1:
        return ""
    verdict = "did not pass"
    if summary.status == Exit.OK:
        verdict = "passed"
    return f"Shard {index}/{count} {verdict}. The column is whole once every shard is merged."
