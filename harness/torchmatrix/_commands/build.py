"""`build` builds each stack, with or without its GPU, and runs the checks that need none."""

import tempfile
from dataclasses import replace

from torchmatrix._base.errors import BuildError, Exit, UsageError
from torchmatrix._base.processes import interrupts
from torchmatrix._base.text import first_line
from torchmatrix._protocol.outcome import RED
from torchmatrix._report import terminal, words
from torchmatrix._results.model import Column
from torchmatrix._run import environment
from torchmatrix._run.execute import execute
from torchmatrix._run.plan import ColumnPlan, plan_builds
from torchmatrix._run.progress import ConsoleProgress, Display
from torchmatrix._run.workspace import Workspace
from torchmatrix._stacks import catalog


def build(workspace: Workspace) -> Exit:
    if workspace.options.push and not workspace.options.registry:
        raise UsageError("--push needs a registry. Set `registry`, or TORCHMATRIX_REGISTRY.")
    screen = terminal.console()
    status = Exit.OK
    finished: set[tuple[str, str, str]] = set()
    with interrupts.deferred():
        for plan in plan_builds(workspace):
            try:
                with Display().shown() as display:
                    steps_done = _build_stack(plan, workspace, display, finished)
                terminal.say(screen, f"{plan.reference}: {', '.join(steps_done)}", "green")
            except BuildError as error:
                terminal.say(screen, f"{plan.reference}: {error}", "red")
                status = Exit.INCOMPLETE
    return status


def _build_stack(
    plan: ColumnPlan, workspace: Workspace, display: Display, finished: set[tuple[str, str, str]]
) -> list[str]:
    """Build, check and push one column's environment, and return a phrase for each step that was done.

    `finished` holds the stack, host and environment of the columns before it, since axis values often share them.
    """
    if plan.options.push and plan.runtime.name != "docker":
        raise UsageError(f"--push needs a container engine, and the runtime is {plan.runtime.name}.")
    if plan.unreachable:
        raise BuildError(plan.unreachable)
    progress = ConsoleProgress(display, plan.reference)
    recipe = environment.resolve(plan, workspace, progress).recipe
    built = plan.runtime.build(recipe, progress)
    display.finished(plan.reference)
    if (plan.stack.name, plan.host, built) in finished:
        return [f"shares {built}"]
    steps_done = [f"built {built}"]
    if not plan.options.no_check:
        column = _run_environment_suite(plan, workspace, display)
        if column.status != "passed":
            raise BuildError("\n  ".join([f"{built} was built, and fails its checks:", *_complaints(column)]))
        steps_done.append(f"checks without a GPU: {words.counts(column)}")
    if plan.options.push:
        pushed = workspace.runtimes.docker(plan.host).images.push(built, progress)
        steps_done.append(f"pushed {pushed}")
    finished.add((plan.stack.name, plan.host, built))
    return steps_done


def _run_environment_suite(plan: ColumnPlan, workspace: Workspace, display: Display) -> Column:
    with tempfile.TemporaryDirectory(prefix="torchmatrix-") as out:
        checks = workspace.with_flags(suite=["environment"], device="cpu", out=out)
        checks = checks.with_flags(small_cpu_wheel=plan.options.small_cpu_wheel)  # a target's column turns it off
        stack = replace(plan.stack, settings=catalog.get(plan.stack.reference, checks.config).settings)
        summary = execute(checks, [replace(plan, stack=stack, target=None)], display)
    interrupts.check()
    return summary.columns[plan.stack.name][0]


def _complaints(column: Column) -> list[str]:
    lines = list(column.reasons)
    for test, result in column.results.items():
        if result.outcome in RED:
            lines.append(f"{test}: {first_line(result.message)}")
    return lines
