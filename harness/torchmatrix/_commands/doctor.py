"""`doctor` says what this machine can run, and the fix for what it cannot."""

import os
import shutil
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from torchmatrix._base.errors import BuildError, Exit
from torchmatrix._base.locations import cache_folder
from torchmatrix._report import terminal
from torchmatrix._run.expansion import all_stacks
from torchmatrix._run.plan import ColumnPlan, plan_columns
from torchmatrix._run.workspace import Workspace
from torchmatrix._stacks.reference import spell_values

_GIB_FOR_A_STACK = 12


class _Finding(NamedTuple):
    is_fine: bool
    text: str


def doctor(workspace: Workspace) -> Exit:
    """Print the findings. Fail only for a stack that was asked for by name."""
    findings = [_check_engine(workspace), _check_compiler(), _check_disk()]
    plans = plan_columns(workspace.with_flags(stacks=all_stacks(workspace)))
    findings += _check_columns(plans)
    screen = terminal.console()
    for finding in findings:
        if finding.is_fine:
            terminal.say(screen, f"ok  {finding.text}", "green")
        else:
            terminal.say(screen, f"no  {finding.text}", "yellow")
    if any(plan.no_device for plan in plans):
        advice = "Without its GPU, a stack still runs with `--device cpu`, or on another machine with `--host`."
        terminal.say(screen, f"\n{advice}")
    if workspace.typed.stacks and not all(plan.can_run for plan in plans):
        return Exit.INCOMPLETE
    return Exit.OK


def _check_engine(workspace: Workspace) -> _Finding:
    engine = workspace.runtimes.docker().engine
    try:
        return _Finding(True, f"engine: {engine.description} at {engine.url}")
    except BuildError as error:
        return _Finding(False, f"engine: {error}")


def _check_compiler() -> _Finding:
    compiler = shutil.which(os.environ.get("CXX", "g++"))
    if compiler is None:
        return _Finding(False, "compiler: no g++. torch.compile needs it outside containers: install g++.")
    return _Finding(True, f"compiler: {compiler}")


def _check_disk() -> _Finding:
    free_gib = shutil.disk_usage(cache_folder()).free / 1024**3
    text = f"disk: {free_gib:.0f} GiB free in {cache_folder()}"
    if free_gib <= _GIB_FOR_A_STACK:
        return _Finding(False, f"{text}. A stack can take {_GIB_FOR_A_STACK}: run `torchmatrix clean`.")
    return _Finding(True, text)


def _check_columns(plans: Sequence[ColumnPlan]) -> list[_Finding]:
    """Give one finding for a stack whose combinations of axis values all fare alike, and else one for each."""
    plans_by_stack = defaultdict(list)
    for plan in plans:
        plans_by_stack[plan.id.replace(spell_values(plan.stack.axes), "")].append(plan)
    findings: list[_Finding] = []
    for name, combinations in plans_by_stack.items():
        shared = {_check_column(plan, name) for plan in combinations}
        if len(shared) == 1:
            findings.extend(shared)
        else:
            findings.extend(_check_column(plan, plan.id) for plan in combinations)
    return findings


def _check_column(plan: ColumnPlan, name: str) -> _Finding:
    if not plan.can_run:
        return _Finding(False, f"{name}: {plan.no_device or plan.unreachable}")
    hardware = plan.devices.hardware
    phrases = [f"{name}: can run", f"with the {plan.runtime.name} runtime"]
    for gpu in hardware.gpus:
        if gpu.arch:
            phrases.append(f"{gpu.name} ({gpu.arch})")
        else:
            phrases.append(gpu.name)
    if hardware.driver:
        phrases.append(f"driver {hardware.driver}")
    return _Finding(True, ", ".join(phrases))
