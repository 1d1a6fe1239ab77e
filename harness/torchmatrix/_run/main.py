"""`run`: plan the columns, execute them, and merge the report."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torchmatrix._base.errors import Exit
from torchmatrix._base.processes import interrupts
from torchmatrix._options.load import load as load_config
from torchmatrix._report import ci, publish
from torchmatrix._results.analysis import matrix
from torchmatrix._results.storage import baselines, load, results_folder
from torchmatrix._run import environment, pytest_args
from torchmatrix._run.column import folders_by_shard
from torchmatrix._run.execute import RunSummary, execute
from torchmatrix._run.failed import run_failed
from torchmatrix._run.plan import ColumnPlan, plan_run
from torchmatrix._run.progress import Display
from torchmatrix._run.workspace import Workspace

_FOLDED_LINES = 500


def run(workspace: Workspace) -> RunSummary:
    pytest_args.check_typed(workspace.options)
    out = workspace.config.path("out")
    baseline = baselines.load(workspace.options.baseline)  # first: we may replace that folder
    plans = []
    if not workspace.options.failed:
        plans = plan_run(workspace)
    for plan in plans:
        if plan.can_run:  # the `deps` of another machine's stack may name files that only it has
            environment.check_deps(plan, workspace)
    with interrupts.deferred():
        with ci.inert_output(), Display().shown() as display:
            summary = _run_columns(workspace, plans, display)
        _fold_logs(plans, out)
        with results_folder.merge_lock(out):
            merged = matrix.build(load.results_folder(out), baseline, _coverage_threshold(workspace))
            publish.write(merged, out)
        publish.show(merged, out, _shard_note(workspace, summary))
    if merged.misses_coverage_threshold and summary.status in (Exit.OK, Exit.INCOMPLETE):
        return replace(summary, status=Exit.TESTS_FAILED)
    return summary


def _run_columns(workspace: Workspace, plans: Sequence[ColumnPlan], display: Display) -> RunSummary:
    if workspace.options.failed:
        return run_failed(workspace, display)
    if workspace.runtimes.automatic_choice:
        display.say(f"Runtime: {workspace.runtimes.automatic_choice}")
    return execute(workspace, plans, display)


def _coverage_threshold(workspace: Workspace) -> float | None:
    """Return the threshold, unless it is the config's, and this run is only a part of the configured matrix."""
    threshold = workspace.options.coverage_fail_under
    if threshold is None or "coverage-fail-under" in workspace.config.overrides:
        return threshold
    typed = workspace.typed
    configured_stacks = load_config(workspace.folder, typed.config).values.stacks
    leaves_stacks_out = typed.stacks and not set(configured_stacks) <= set(typed.stacks)
    if leaves_stacks_out or typed.chosen_values or typed.only or typed.suite or typed.shard != (1, 1):
        return None
    return threshold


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
