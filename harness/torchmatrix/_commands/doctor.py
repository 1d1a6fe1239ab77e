"""`doctor` says what this machine can run, and the fix for what it cannot."""

import json
import os
import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from torchmatrix._base.errors import BuildError, Exit
from torchmatrix._base.locations import cache_folder
from torchmatrix._base.text import without_credentials
from torchmatrix._commands import doctor_json
from torchmatrix._report import terminal
from torchmatrix._run.expansion import all_stacks
from torchmatrix._run.plan import ColumnPlan, plan_columns
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.docker.address import is_remote
from torchmatrix._runtimes.docker.runtime import DockerRuntime
from torchmatrix._stacks.reference import spell_values
from torchmatrix._vendors.model import GIB_FOR_A_STACK

_WITHOUT_A_GPU = (
    "Without its GPU, a stack is still checked with `torchmatrix run STACK --on-missing check`, or as a GPU of your "
    "choice with `--as`. It also runs with `--device cpu`, or on another machine with `--host`."
)


@dataclass(frozen=True)
class _Finding:
    subject: str
    ok: bool
    text: str
    notes: tuple[str, ...] = ()


def doctor(workspace: Workspace) -> Exit:
    """Print the findings. Fail only for a stack that was asked for by name."""
    every_stack = workspace.with_flags(stacks=all_stacks(workspace))
    plans = plan_columns(every_stack)
    engines = _engines(every_stack, plans)
    findings = [_check_engine(docker) for docker in engines]
    findings.append(_check_compiler())
    findings += [_check_disk(folder, _gib_of_largest_stack(plans)) for folder in _folders_that_grow(engines)]
    findings += _check_columns(plans)

    if workspace.options.as_json:
        report = doctor_json.describe(engines, plans)
        report["findings"] = [asdict(finding) for finding in findings]
        print(json.dumps(report, indent=2))
    else:
        _print_findings(findings, plans)
    if workspace.typed.stacks and not all(plan.can_run for plan in plans):
        return Exit.INCOMPLETE
    return Exit.OK


def _print_findings(findings: Sequence[_Finding], plans: Sequence[ColumnPlan]) -> None:
    screen = terminal.console()
    for finding in findings:
        if finding.ok:
            terminal.say(screen, f"ok  {finding.subject}: {finding.text}", "green")
        else:
            terminal.say(screen, f"no  {finding.subject}: {finding.text}", "yellow")
        for note in finding.notes:
            terminal.say(screen, f"    {note}", "yellow")
    if any(plan.no_device for plan in plans):
        terminal.say(screen, f"\n{_WITHOUT_A_GPU}")


def _engines(workspace: Workspace, plans: Sequence[ColumnPlan]) -> list[DockerRuntime]:
    """List the default engine, and the others that a column runs on."""
    hosts = dict.fromkeys(["", *(plan.host for plan in plans)])
    return [workspace.runtimes.docker(host) for host in hosts]


def _check_engine(docker: DockerRuntime) -> _Finding:
    engine = docker.engine
    try:
        phrases = [f"{engine.description} at {engine.url}"]
        if engine.abilities.rootless:
            phrases.append("rootless")
        if engine.abilities.snap:
            phrases.append("from snap, so containers run without no-new-privileges")
        if engine.has_containerd_store:
            phrases.append("with the containerd image store")
        phrases.append(f"builds with {docker.images.builder}")
    except BuildError as error:
        return _Finding("engine", False, without_credentials(str(error)))
    return _Finding("engine", True, without_credentials(", ".join(phrases)))


def _check_compiler() -> _Finding:
    compiler = shutil.which(os.environ.get("CXX", "g++"))
    if compiler is None:
        return _Finding("compiler", False, "no g++. torch.compile needs it outside containers: install g++.")
    return _Finding("compiler", True, compiler)


def _folders_that_grow(engines: Sequence[DockerRuntime]) -> list[Path]:
    """List the folders that venvs and this machine's images go into, with one for each disk."""
    folders_by_disk = {cache_folder().stat().st_dev: cache_folder()}
    for docker in engines:
        if is_remote(docker.engine.url):
            continue
        try:
            folder = Path(docker.engine.info["DockerRootDir"])
            folders_by_disk.setdefault(folder.stat().st_dev, folder)
        except (BuildError, OSError):  # it does not answer, or keeps its images in a virtual machine
            continue
    return list(folders_by_disk.values())


def _gib_of_largest_stack(plans: Sequence[ColumnPlan]) -> int:
    sizes = [plan.stack.vendor.disk_gib(plan.stack.wheel) for plan in plans if plan.can_run]
    return max(sizes, default=GIB_FOR_A_STACK)


def _check_disk(folder: Path, needed_gib: int) -> _Finding:
    free_gib = shutil.disk_usage(folder).free / 1024**3
    text = f"{free_gib:.0f} GiB free in {folder}"
    if free_gib <= needed_gib:
        return _Finding("disk", False, f"{text}. A stack can take {needed_gib}: run `torchmatrix clean`.")
    return _Finding("disk", True, text)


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
        return _Finding(name, False, without_credentials(plan.no_device or plan.unreachable))
    hardware = plan.devices.hardware
    phrases = ["can run", f"with the {plan.runtime.name} runtime"]
    for gpu in hardware.gpus:
        if gpu.arch:
            phrases.append(f"{gpu.name} ({gpu.arch})")
        else:
            phrases.append(gpu.name)
    if hardware.driver:
        phrases.append(f"driver {hardware.driver}")
    return _Finding(name, True, ", ".join(phrases), tuple(hardware.notes))
