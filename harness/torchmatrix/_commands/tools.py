"""The commands that need a column's environment and store no column: `build`, `shell` and `run --dry-run`."""

import shlex
import tempfile
from collections.abc import Iterator
from dataclasses import replace

from torchmatrix._base.errors import BuildError, Exit, UsageError
from torchmatrix._base.processes import interrupts
from torchmatrix._base.text import first_line, plural
from torchmatrix._protocol.outcome import RED
from torchmatrix._report import terminal, words
from torchmatrix._run import environment, jobs, main
from torchmatrix._run.plan import ColumnPlan, plan_columns
from torchmatrix._run.progress import Commentary, Display
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.docker import context
from torchmatrix._runtimes.docker.runtime import DockerRuntime
from torchmatrix._runtimes.interface import Launch


def build(workspace: Workspace) -> Exit:
    """Builds each stack, with or without its GPU, and runs the part of the environment suite that needs none."""
    workspace = workspace.with_flags(device="cpu")
    check, push = not workspace.options.no_check, workspace.options.push
    if push and not workspace.config.values.registry:
        raise UsageError("--push needs a registry. Set `registry`, or TORCHMATRIX_REGISTRY.")
    screen, status = terminal.console(), Exit.OK
    with interrupts.deferred():
        for plan in plan_columns(workspace):
            try:
                with Display().shown() as display:
                    lines = _build_one(plan, workspace, display, check=check, push=push)
                terminal.say(screen, f"{plan.reference}: {', '.join(lines)}", "green")
            except BuildError as error:
                terminal.say(screen, f"{plan.reference}: {error}", "red")
                status = Exit.INCOMPLETE
    return status


def _build_one(plan: ColumnPlan, workspace: Workspace, display: Display, *, check: bool, push: bool) -> list[str]:
    progress = Commentary(display, plan.reference)
    if plan.unreachable:
        raise BuildError(plan.unreachable)
    if push and not isinstance(plan.runtime, DockerRuntime):
        raise UsageError(f"--push needs a container engine, and the runtime is {plan.runtime.name}.")
    built = plan.runtime.build(environment.contents(plan, workspace, progress).recipe, progress)
    display.finished(plan.reference)
    lines = [f"built {built}"]
    if check:
        with tempfile.TemporaryDirectory(prefix="torchmatrix-") as out:
            checks = workspace.with_flags(stacks=[plan.reference], releases=[], suite=["environment"], out=out)
            own = [found for found in plan_columns(checks) if found.host == plan.host]
            ((column,),) = main.execute(checks, own, display).columns.values()
        interrupts.check()
        if column.status != "passed":
            failures = [
                f"{test}: {first_line(result.message)}"
                for test, result in column.results.items()
                if result.outcome in RED
            ]
            raise BuildError("\n  ".join([f"{built} was built, and fails its checks:", *column.reasons, *failures]))
        lines.append(f"checks without a GPU: {words.counts(column)}")
    if push and isinstance(plan.runtime, DockerRuntime):
        lines.append(f"pushed {plan.runtime.images.push(built, progress)}")
    return lines


def shell(workspace: Workspace) -> int:
    plan, *others = plan_columns(workspace)
    if others:
        raise UsageError("`shell` opens one stack on one host. Name one, as in `torchmatrix shell cpu`.")
    if plan.no_device or plan.unreachable:
        raise BuildError(plan.unreachable or f"{plan.no_device} Add `--device cpu` to open the stack without a GPU.")
    with interrupts.deferred(), Display().shown() as display:
        progress = Commentary(display, plan.id)
        contents = environment.contents(plan, workspace, progress)
        built = plan.runtime.build(contents.recipe, progress)
    job = replace(
        jobs.make(plan, workspace, contents, {}), task="shell", command=plan.options.shell_command or ["bash"]
    )
    with interrupts.deferred():  # Ctrl-C now belongs to the shell
        return plan.runtime.shell(
            Launch(plan.stack, built, workspace.project, plan.devices, jobs.secrets(plan.stack)), job
        )


def dry_run(workspace: Workspace) -> Exit:
    screen, status, display = terminal.console(), Exit.OK, Display()
    project = workspace.project
    what = f"the suites {', '.join(project.suites)}" if project.suites else str(project.root)
    terminal.say(screen, f"Copy {plural(len(project.files), 'file')} of {what}")
    for plan in plan_columns(workspace):
        terminal.say(screen, f"\n{plan.id}", "bold")
        try:
            for name, text in _steps(plan, workspace, Commentary(display, plan.id)):
                terminal.say(screen, f"  {name:<9}{text}")
        except BuildError as error:
            terminal.say(screen, f"  {error}", "red")
            status = Exit.INCOMPLETE
    return status


def _steps(plan: ColumnPlan, workspace: Workspace, progress: Commentary) -> Iterator[tuple[str, str]]:
    if plan.unreachable:
        raise BuildError(plan.unreachable)
    yield "runtime", " on ".join(filter(None, (plan.runtime.name, plan.host)))
    gpus = ", ".join(gpu.name for gpu in plan.devices.hardware.gpus)
    yield (
        "device",
        f"none, so it would not run: {plan.no_device}" if plan.no_device else gpus or plan.stack.vendor.device,
    )
    contents = environment.contents(plan, workspace, progress, may_build=False)
    recipe, job = contents.recipe, jobs.make(plan, workspace, contents, {})
    if recipe.chosen:
        lock = recipe.chosen.lock
        yield (
            "lock",
            f"{recipe.chosen.origin}: torch {lock.versions['torch']} and {len(lock.pins) - 1} more, on "
            f"Python {recipe.python}",
        )
    if contents.target and (plan.stack.image or contents.needs.is_dynamic):
        yield "install", "known only once the stack is built, since it must be asked from inside"
    elif plan.runtime.name in ("docker", "slurm"):
        yield "image", f"{context.REPOSITORY}:{context.plans(recipe, workspace.sources)[-1].tag}"
    listed = {
        "apt": " ".join(recipe.layer.apt),
        "git": ", ".join(f"{source.name} at {source.commit[:12]}" for source in plan.stack.sources),
        "install": " ".join(f"{pin.name}=={pin.version}" if pin.version else pin.name for pin in recipe.layer.pins),
        "project": "installed in editable mode, against the stack's torch" if job.build_key else "",
        "setup": " && ".join(job.setup),
        "env": shlex.join(f"{name}={job.env[name]}" for name in plan.stack.settings.env),
        "pass-env": " ".join(job.secrets),
        "run": shlex.join(["pytest", *job.pytest_args]),
    }
    yield from ((name, text) for name, text in listed.items() if text)
