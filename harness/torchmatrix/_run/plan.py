"""Decides the columns, and which of them this machine can run. Nothing is built yet."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from torchmatrix._base.errors import BuildError, UsageError
from torchmatrix._options.model import Options
from torchmatrix._results.model import COLUMN_ID
from torchmatrix._run.expansion import WantedColumn, expand, hosts_of, usable_hosts
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.interface import Devices, Runtime
from torchmatrix._stacks import axes, catalog
from torchmatrix._stacks.model import Stack
from torchmatrix._vendors.model import NoDeviceError

__all__ = ["ColumnPlan", "hosts_of", "only_column", "plan_columns", "too_many_columns"]
_MOST_LISTED = 8


@dataclass
class ColumnPlan:
    id: str
    reference: str  # the stack as typed, with all its axis values, and with neither `+cpu` nor a host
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


def plan_columns(workspace: Workspace) -> list[ColumnPlan]:
    stacks = workspace.options.stacks or _runnable_stacks(workspace)
    plans = [_plan(column, workspace) for column in expand(stacks, workspace)]
    _check_ids(plans)
    for plan in plans:
        _find_devices(plan)
        if plan.options.device == "cpu":
            _move_to_cpu(plan)
        if plan.runtime.name == "venv":
            plan.unreachable = plan.unreachable or axes.needs_an_image(plan.stack)
    return plans


def only_column(workspace: Workspace, command: str) -> ColumnPlan:
    """Plan the one column of a command that takes no more."""
    plans = plan_columns(workspace)
    if len(plans) > 1:
        raise too_many_columns(command, [plan.id for plan in plans])
    return plans[0]


def too_many_columns(command: str, ids: Sequence[str]) -> UsageError:
    choices = ", ".join(ids[:_MOST_LISTED])
    if len(ids) > _MOST_LISTED:
        choices += ", ..."
    return UsageError(
        f"`{command}` takes one stack on one host, with one value of each axis, and this makes {len(ids)}: "
        f"{choices}. Name one, as in `torchmatrix {command} {ids[0]}`."
    )


def _runnable_stacks(workspace: Workspace) -> list[str]:
    names = []
    for name in catalog.shipped():
        stack = catalog.get(name, workspace.config)
        for host in usable_hosts(stack, workspace):
            plan = _plan(WantedColumn(name, stack, host), workspace)
            _find_devices(plan)
            if name == "cpu" or plan.can_run:
                names.append(name)
    return names


def _plan(column: WantedColumn, workspace: Workspace) -> ColumnPlan:
    runtime = workspace.runtimes.choose(column.stack, column.host)
    return ColumnPlan(column.id, str(column.stack.reference), column.stack, column.host, runtime)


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
