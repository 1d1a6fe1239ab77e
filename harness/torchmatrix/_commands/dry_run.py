"""`run --dry-run` shows what would be built, installed and run."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from torchmatrix._base.errors import BuildError, Exit, UsageError
from torchmatrix._base.text import plural
from torchmatrix._project.layer import Layer
from torchmatrix._report import terminal
from torchmatrix._run import environment, jobs
from torchmatrix._run.environment import ResolvedEnvironment
from torchmatrix._run.plan import ColumnPlan, plan_run
from torchmatrix._run.progress import ConsoleProgress, Display
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.docker import context


class _Line(NamedTuple):
    title: str
    text: str  # a line with none is left out


def dry_run(workspace: Workspace) -> Exit:
    if workspace.options.failed:
        raise UsageError(
            "--dry-run cannot show a run with --failed. `torchmatrix report` lists what is red or missing."
        )
    screen = terminal.console()
    project = workspace.project
    origin = str(project.root)
    if project.suites:
        origin = f"the suites {', '.join(project.suites)}"
    terminal.say(screen, f"Copy {plural(len(project.files), 'file')} of {origin}")
    status = Exit.OK
    for plan in plan_run(workspace):
        terminal.say(screen, f"\n{plan.id}", "bold")
        try:
            for line in _describe_column(plan, workspace):
                if line.text:
                    terminal.say(screen, f"  {line.title:<9}{line.text}")
        except BuildError as error:
            terminal.say(screen, f"  {error}", "red")
            status = Exit.INCOMPLETE
    return status


def _describe_column(plan: ColumnPlan, workspace: Workspace) -> Iterator[_Line]:
    if plan.unreachable:
        raise BuildError(plan.unreachable)
    if plan.host:
        yield _Line("runtime", f"{plan.runtime.name} on {plan.host}")
    else:
        yield _Line("runtime", plan.runtime.name)
    yield _Line("axes", ", ".join(f"{axis} {value}" for axis, value in plan.stack.axes.items()))
    yield _Line("device", _describe_device(plan))
    if plan.stands_in_for:
        yield _Line("because", plan.stands_in_for.no_device)
    resolved = environment.resolve(plan, workspace, ConsoleProgress(Display(), plan.id), may_build=False)
    yield from _describe_environment(plan, workspace, resolved)
    job = jobs.make(plan, workspace, resolved)
    if job.build_key:
        yield _Line("project", "installed in editable mode, against the stack's torch")
    yield _Line("setup", " && ".join(plan.options.setup))
    yield _Line("env", shlex.join(f"{name}={job.env[name]}" for name in plan.options.env))
    yield _Line("pass-env", " ".join(plan.options.pass_env))
    yield _Line("run", shlex.join(["pytest", *job.pytest_args]))


def _describe_device(plan: ColumnPlan) -> str:
    if plan.no_device:
        return f"none, so it would not run: {plan.no_device}"
    if plan.target:
        gpu = plan.target.gpu
        return f"none: the tests see {gpu.card} ({gpu.arch}), with {gpu.shared_bytes:,} shared bytes for a block"
    gpu_names = ", ".join(gpu.name for gpu in plan.devices.hardware.gpus)
    return gpu_names or plan.stack.vendor.device


def _describe_environment(plan: ColumnPlan, workspace: Workspace, resolved: ResolvedEnvironment) -> Iterator[_Line]:
    recipe = resolved.recipe
    if recipe.chosen:
        lock = recipe.chosen.lock
        wheels = f"torch {lock.versions['torch']} and {len(lock.pins) - 1} more"
        yield _Line("lock", f"{recipe.chosen.origin}: {wheels}, on Python {recipe.python}")
    if resolved.target and (plan.stack.image or resolved.requirements.is_dynamic):
        yield _Line("install", "known only once the stack is built, since it must be asked from inside")
    elif plan.runtime.name in ("docker", "slurm"):
        last_image = context.plans(recipe, workspace.sources)[-1]
        yield _Line("image", f"{context.REPOSITORY}:{last_image.tag}")
    yield _Line("apt", " ".join(recipe.layer.apt))
    yield _Line("git", ", ".join(f"{source.name} at {source.commit[:12]}" for source in plan.stack.sources))
    yield _Line("install", _describe_pins(recipe.layer))
    yield _Line("local", ", ".join(package.label for package in resolved.local_packages))


def _describe_pins(layer: Layer) -> str:
    requirements = []
    for pin in layer.pins:
        if pin.version:
            requirements.append(f"{pin.name}=={pin.version}")
        else:
            requirements.append(pin.name)
    return " ".join(requirements)
