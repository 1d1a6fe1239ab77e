"""Decides the columns, and which of them this machine can run. Nothing is built yet."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from torchmatrix._base.errors import BuildError, UsageError
from torchmatrix._results.model import COLUMN_ID
from torchmatrix._run.workspace import Workspace, for_bundled_suites
from torchmatrix._runtimes.docker.engine import machine_name
from torchmatrix._runtimes.interface import Devices, Runtime
from torchmatrix._stacks import catalog
from torchmatrix._stacks.model import Stack
from torchmatrix._vendors.model import NoDeviceError


@dataclass
class ColumnPlan:
    id: str
    reference: str  # the stack as typed
    stack: Stack
    host: str
    runtime: Runtime
    devices: Devices = field(default_factory=Devices)
    no_device: str = ""
    unreachable: str = ""


def references(stacks: Sequence[str], releases: Sequence[str]) -> list[str]:
    if releases and (pinned := [name for name in stacks if "@" in name]):
        raise UsageError(f"`{pinned[0]}` already names a release. Leave that out, or leave out --torch.")
    return list(dict.fromkeys([f"{name}@{release}" for name in stacks for release in releases] or stacks))


def _hosts(stack: Stack) -> list[str]:
    host = stack.settings.host
    hosts = list(dict.fromkeys([host] if isinstance(host, str) else host)) or [""]
    if hosts != [""] and stack.settings.runtime not in ("auto", "docker"):
        return [""]  # the column's facts name the runtime that was asked for
    return hosts


def _host_label(host: str) -> str:
    name = machine_name(host) if "unix" not in host.partition(":")[0] else host.rpartition("/")[2].removesuffix(".sock")
    return re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII)


def _columns(reference: str, workspace: Workspace) -> Iterator[ColumnPlan]:
    request = workspace.request
    stack = catalog.get(reference, workspace.config)
    if request.suites:
        stack = replace(stack, settings=for_bundled_suites(stack.settings))
    hosts = _hosts(stack)
    for host in hosts:
        name = request.label or reference + ("+cpu" if request.on_cpu else "")
        name += f"+{_host_label(host)}" if len(hosts) > 1 else ""
        yield ColumnPlan(name, reference, stack, host, workspace.runtimes.choose(stack, host))


def _find_devices(plan: ColumnPlan, on_cpu: bool) -> None:
    try:
        plan.devices = plan.runtime.devices(plan.stack)
    except NoDeviceError as error:
        plan.no_device = "" if on_cpu else str(error)
    except BuildError as error:
        plan.unreachable = str(error)
    # The hardware still picks the image's driver, so that a check on the CPU builds the image that a run needs.
    plan.stack = replace(
        plan.stack,
        build_args={**plan.stack.build_args, **plan.devices.hardware.build_args, **plan.stack.settings.build_args},
    )
    if on_cpu:
        vendor = replace(plan.stack.vendor, device="cpu", mask_variables=(), slurm_mask="", apptainer_flags=())
        plan.stack, plan.devices = replace(plan.stack, vendor=vendor), Devices()


def plan_columns(workspace: Workspace) -> list[ColumnPlan]:
    request = workspace.request
    named = request.stacks or workspace.config.values.stacks
    if named:
        plans = [plan for reference in references(named, request.releases) for plan in _columns(reference, workspace)]
    else:
        runnable = []
        for plan in (plan for name in catalog.shipped() for plan in _columns(name, workspace)):
            _find_devices(plan, on_cpu=False)
            runnable += [plan.reference] if plan.reference == "cpu" or not (plan.no_device or plan.unreachable) else []
        plans = [
            plan for reference in references(runnable, request.releases) for plan in _columns(reference, workspace)
        ]
    for name, count in Counter(plan.id for plan in plans).items():
        if count > 1:
            raise UsageError(
                f"{count} columns would be called `{name}`. --label names one column: run one stack with it."
            )
        if not COLUMN_ID.fullmatch(name) or ".shard-" in name:
            raise UsageError(f"`{name}` cannot name a column. Use up to 100 letters, digits and `._@+-`.")
    for plan in plans:
        _find_devices(plan, request.on_cpu)
    return plans
