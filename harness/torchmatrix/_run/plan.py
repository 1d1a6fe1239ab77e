"""Decides the columns, and which of them this machine can run. Nothing is built yet."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from torchmatrix._base.errors import BuildError, UsageError
from torchmatrix._options.model import Options
from torchmatrix._results.model import COLUMN_ID
from torchmatrix._run import absent
from torchmatrix._run.expansion import WantedColumn, as_targets, expand, named_stacks, on_cpu
from torchmatrix._run.hosts import hosts_of, usable_hosts
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.interface import Devices, Runtime
from torchmatrix._stacks import axes, catalog
from torchmatrix._stacks.model import Stack
from torchmatrix._vendors.model import NoDeviceError
from torchmatrix._vendors.targets import NamedTarget

__all__ = ["ColumnPlan", "hosts_of", "only_column", "plan_builds", "plan_columns", "plan_run", "too_many_columns"]
_MOST_LISTED = 8


@dataclass
class ColumnPlan:
    id: str
    reference: str  # the stack as typed, with all its axis values, and with no `+cpu`, target or host
    stack: Stack
    host: str
    runtime: Runtime
    target: NamedTarget | None = None  # the absent GPU that it runs as
    devices: Devices = field(default_factory=Devices)
    no_device: str = ""  # why the column is not run
    unreachable: str = ""  # why its runtime cannot start
    stands_in_for: "ColumnPlan | None" = None  # under `--on-missing check`, the column whose GPU is absent

    @property
    def options(self) -> Options:
        """The value of every option for this column."""
        return self.stack.settings

    @property
    def history_key(self) -> str:
        """What the tests' durations depend on, beside the project."""
        if self.target:
            return self.target.name
        return self.stack.vendor.device

    @property
    def can_run(self) -> bool:
        return not self.no_device and not self.unreachable


def plan_columns(workspace: Workspace) -> list[ColumnPlan]:
    """Plan the columns that were asked for, whether or not their GPUs are there."""
    return [_plan(column, workspace) for column in _wanted_columns(workspace)]


def plan_run(workspace: Workspace) -> list[ColumnPlan]:
    """Plan the columns of `run`. Under `--on-missing check`, others stand in for one whose GPU is absent."""
    columns = _wanted_columns(workspace)
    plans = []
    stand_in_plans = []
    for column in columns:
        plan = _plan(column, workspace)
        if plan.no_device and plan.options.on_missing == "check":
            for stand_in in _stand_ins(column, workspace):
                stand_in_plans.append(replace(_plan(stand_in, workspace), stands_in_for=plan))
        elif plan.no_device:
            plans.append(replace(plan, no_device=f"{plan.no_device} {_advice_to_check(column, workspace)}"))
        else:
            plans.append(plan)
    stand_in_ids = [plan.id for plan in stand_in_plans]
    return stand_in_plans + [plan for plan in plans if plan.id not in stand_in_ids]


def plan_builds(workspace: Workspace) -> list[ColumnPlan]:
    """Plan the environments of the columns that were asked for. None of the plans needs a GPU."""
    plans = []
    for column in _wanted_columns(workspace):
        if column.target or column.stack.settings.device == "cpu":
            plans.append(_plan(column, workspace))
        else:
            plans.append(_plan(on_cpu(column), workspace))
    return plans


def _wanted_columns(workspace: Workspace) -> list[WantedColumn]:
    columns = expand(named_stacks(workspace) or _runnable_stacks(workspace), workspace)
    _check_ids([column.id for column in columns])
    return columns


def _targets_for_a_check(stack: Stack, workspace: Workspace) -> list[NamedTarget]:
    if stack.settings.audit or absent.obstacle(stack):
        return []
    return workspace.targets.defaults_of(stack.vendor)


def _stand_ins(column: WantedColumn, workspace: Workspace) -> list[WantedColumn]:
    """Return the columns that `--on-missing check` runs in place of one whose GPU is absent."""
    stand_ins = as_targets(column, _targets_for_a_check(column.stack, workspace)) or [on_cpu(column)]
    _check_ids([stand_in.id for stand_in in stand_ins])
    return stand_ins


def _advice_to_check(column: WantedColumn, workspace: Workspace) -> str:
    if targets := _targets_for_a_check(column.stack, workspace):
        names = " and ".join(target.name for target in targets)
        return f"`--on-missing check` needs no GPU: it checks the tests' Triton kernels for {names}."
    return "`--on-missing check` needs no GPU: it runs this stack's tests on the CPU."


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
        f"`{command}` takes one stack on one host, with one value of each axis and at most one target, and this "
        f"makes {len(ids)}: {choices}. Name one, as in `torchmatrix {command} {ids[0]}`."
    )


def _runnable_stacks(workspace: Workspace) -> list[str]:
    names = []
    for name in catalog.shipped():
        stack = catalog.get(name, workspace.config)
        for host in usable_hosts(stack, workspace):
            plan = _with_runtime(WantedColumn(name, stack, host), workspace)
            _find_devices(plan)
            if name == "cpu" or plan.can_run:
                names.append(name)
    return names


def _plan(column: WantedColumn, workspace: Workspace) -> ColumnPlan:
    plan = _with_runtime(column, workspace)
    _find_devices(plan)
    if plan.target or plan.options.device == "cpu":
        _move_to_cpu(plan)
    if plan.runtime.name == "venv":
        plan.unreachable = plan.unreachable or axes.needs_an_image(plan.stack)
    return plan


def _with_runtime(column: WantedColumn, workspace: Workspace) -> ColumnPlan:
    runtime = workspace.runtimes.choose(column.stack, column.host)
    return ColumnPlan(column.id, str(column.stack.reference), column.stack, column.host, runtime, column.target)


def _check_ids(ids: Sequence[str]) -> None:
    for column_id, count in Counter(ids).items():
        if count > 1:
            raise UsageError(
                f"{count} columns would be called `{column_id}`. --label names one column: run one stack with it."
            )
        if not COLUMN_ID.fullmatch(column_id) or ".shard-" in column_id:
            raise UsageError(f"`{column_id}` cannot name a column. Use up to 100 letters, digits and `._@+-`.")


def _find_devices(plan: ColumnPlan) -> None:
    try:
        plan.runtime.check()
        if plan.target is None:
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
