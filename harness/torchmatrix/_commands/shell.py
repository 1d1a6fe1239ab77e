"""`shell` opens a stack in a copy of the project."""

from dataclasses import replace

from torchmatrix._base.errors import BuildError, UsageError
from torchmatrix._base.processes import interrupts
from torchmatrix._run import environment, jobs
from torchmatrix._run.plan import plan_columns
from torchmatrix._run.progress import Commentary, Display
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.interface import Launch


def shell(workspace: Workspace) -> int:
    plan, *other_plans = plan_columns(workspace)
    if other_plans:
        raise UsageError("`shell` opens one stack on one host. Name one, as in `torchmatrix shell cpu`.")
    if plan.unreachable:
        raise BuildError(plan.unreachable)
    if plan.no_device:
        raise BuildError(f"{plan.no_device} Add `--device cpu` to open the stack without a GPU.")
    with interrupts.deferred(), Display().shown() as display:
        progress = Commentary(display, plan.id)
        contents = environment.contents(plan, workspace, progress)
        built = plan.runtime.build(contents.recipe, progress)
    command = plan.options.shell_command or ["bash"]
    job = replace(jobs.make(plan, workspace, contents, {}), task="shell", command=command)
    launch = Launch(plan.stack, built, workspace.project, plan.devices, jobs.secrets(plan.stack))
    with interrupts.deferred():  # Ctrl-C now belongs to the shell
        return plan.runtime.shell(launch, job)
