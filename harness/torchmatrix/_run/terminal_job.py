"""Builds a column's environment, and runs a job in it on the user's terminal."""

from dataclasses import replace
from typing import Any

from torchmatrix._base.errors import BuildError
from torchmatrix._base.processes import interrupts
from torchmatrix._run import environment, jobs
from torchmatrix._run.plan import ColumnPlan
from torchmatrix._run.progress import ConsoleProgress, Display
from torchmatrix._run.workspace import Workspace


def run(plan: ColumnPlan, workspace: Workspace, **job_fields: Any) -> int:
    """Return the job's exit status. `job_fields` say how it differs from the job that would run the tests."""
    if plan.unreachable:
        raise BuildError(plan.unreachable)
    if plan.no_device:
        raise BuildError(f"{plan.no_device} Add `--device cpu`, or `--as TARGET`, to open the stack without a GPU.")
    with interrupts.deferred(), Display().shown() as display:
        progress = ConsoleProgress(display, plan.id)
        resolved = environment.resolve(plan, workspace, progress)
        built = plan.runtime.build(resolved.recipe, progress)
    if plan.target:
        workspace.warn(
            f"only pytest sees {plan.target.name} here, and its `passed` does not mean that values are right."
        )
    job = replace(jobs.make(plan, workspace, resolved), **job_fields)
    with interrupts.deferred():  # Ctrl-C now belongs to the job
        return plan.runtime.shell(jobs.launch_for(plan, workspace, built), job)
