"""`shell` opens a stack in a copy of the project."""

from dataclasses import replace

from torchmatrix._base.errors import BuildError
from torchmatrix._base.processes import interrupts
from torchmatrix._protocol.job import Purpose
from torchmatrix._run import environment, jobs
from torchmatrix._run.plan import only_column
from torchmatrix._run.progress import ConsoleProgress, Display
from torchmatrix._run.workspace import Workspace


def shell(workspace: Workspace) -> int:
    plan = only_column(workspace, "shell")
    if plan.unreachable:
        raise BuildError(plan.unreachable)
    if plan.no_device:
        raise BuildError(f"{plan.no_device} Add `--device cpu` to open the stack without a GPU.")
    with interrupts.deferred(), Display().shown() as display:
        progress = ConsoleProgress(display, plan.id)
        resolved = environment.resolve(plan, workspace, progress)
        built = plan.runtime.build(resolved.recipe, progress)
    command = tuple(plan.options.shell_command or ["bash"])
    job = replace(jobs.make(plan, workspace, resolved), purpose=Purpose.SHELL, command=command)
    launch = jobs.launch_for(plan, workspace, built)
    with interrupts.deferred():  # Ctrl-C now belongs to the shell
        return plan.runtime.shell(launch, job)
