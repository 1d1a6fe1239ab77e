"""Decides the columns, and which of them this machine can run. Nothing is built yet."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from torchmatrix._base.errors import BuildError, UsageError
from torchmatrix._options.model import Options
from torchmatrix._results.model import COLUMN_ID
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.docker.address import machine_name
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
    no_device: str = ""  # why the column is not run
    unreachable: str = ""  # why its runtime cannot start

    @property
    def options(self) -> Options:
        """The value of every option for this column."""
        return self.stack.settings

    @property
    def can_run(self) -> bool:
        return not self.no_device and not self.unreachable


def references(stacks: Sequence[str], releases: Sequence[str]) -> list[str]:
    """Name each stack at each release, once."""
    names = []
    for stack in stacks:
        if not releases:
            names.append(stack)
        elif "@" in stack:
            raise UsageError(f"`{stack}` already names a release. Leave that out, or leave out --torch.")
        for release in releases:
            names.append(f"{stack}@{release}")
    return list(dict.fromkeys(names))


def all_references(workspace: Workspace) -> list[str]:
    """Name the stacks that were typed or configured, or else every stack that there is."""
    options = workspace.options
    return references(options.stacks or catalog.names(workspace.config), options.releases)


def hosts_of(options: Options) -> list[str]:
    """List the engines that the options name, once each. An empty name stands for the default engine."""
    if isinstance(options.host, str):
        return [options.host]
    return list(dict.fromkeys(options.host)) or [""]


def plan_columns(workspace: Workspace) -> list[ColumnPlan]:
    options = workspace.options
    plans = []
    for reference in references(options.stacks or _runnable_stacks(workspace), options.releases):
        plans += _columns_of(reference, workspace)
    _check_ids(plans)
    for plan in plans:
        _find_devices(plan)
        if options.device == "cpu":
            _move_to_cpu(plan)
    return plans


def _runnable_stacks(workspace: Workspace) -> list[str]:
    names = []
    for name in catalog.shipped():
        for plan in _columns_of(name, workspace):
            _find_devices(plan)
            if name == "cpu" or plan.can_run:
                names.append(name)
    return names


def _columns_of(reference: str, workspace: Workspace) -> list[ColumnPlan]:
    stack = catalog.get(reference, workspace.config)
    name = reference
    if workspace.options.label:
        name = workspace.options.label
    elif workspace.options.device == "cpu":
        name += "+cpu"
    hosts = _usable_hosts(stack, workspace)
    plans = []
    for host in hosts:
        column_id = name
        if len(hosts) > 1:
            column_id += f"+{_host_label(host)}"
        plans.append(ColumnPlan(column_id, reference, stack, host, workspace.runtimes.choose(stack, host)))
    return plans


def _usable_hosts(stack: Stack, workspace: Workspace) -> list[str]:
    """List a stack's hosts. Only a container engine can be elsewhere, so any other runtime has none."""
    options = stack.settings
    hosts = hosts_of(options)
    if options.interpreter:
        local_choice = "--interpreter"
    elif options.runtime not in ("auto", "docker"):
        local_choice = f"the {options.runtime} runtime"
    else:
        return hosts
    if hosts != [""]:
        if workspace.typed.host:
            raise UsageError(
                f"--host names a container engine, and {local_choice} uses none. Leave --host out, or use "
                "`--runtime docker` with no --interpreter."
            )
        workspace.warn(f"{stack.name} does not run on its configured `host`, since {local_choice} uses no engine.")
    return [""]


def _host_label(host: str) -> str:
    name = machine_name(host)
    if "unix" in host.partition(":")[0]:
        name = host.rpartition("/")[2].removesuffix(".sock")
    return re.sub(r"[^\w.-]+", "-", name, flags=re.ASCII)


def _check_ids(plans: Sequence[ColumnPlan]) -> None:
    for column_id, count in Counter(plan.id for plan in plans).items():
        if count > 1:
            raise UsageError(
                f"{count} columns would be called `{column_id}`. --label names one column: run one stack with it."
            )
        if not COLUMN_ID.fullmatch(column_id) or ".shard-" in column_id:
            raise UsageError(f"`{column_id}` cannot name a column. Use up to 100 letters, digits and `._@+-`.")


def _find_devices(plan: ColumnPlan) -> None:
    try:
        plan.runtime.check()
        plan.devices = plan.runtime.devices(plan.stack)
    except NoDeviceError as error:
        plan.no_device = str(error)
    except BuildError as error:
        plan.unreachable = str(error)
    # The hardware picks the image's driver even under `--device cpu`, which so builds the image that a run needs.
    build_args = {**plan.stack.build_args, **plan.devices.hardware.build_args, **plan.options.build_args}
    plan.stack = replace(plan.stack, build_args=build_args)


def _move_to_cpu(plan: ColumnPlan) -> None:
    vendor = replace(plan.stack.vendor, device="cpu", mask_variables=(), slurm_mask="", apptainer_flags=())
    plan.stack = replace(plan.stack, vendor=vendor)
    plan.devices = Devices()
    plan.no_device = ""
