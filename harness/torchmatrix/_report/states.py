"""What a run amounts to, as a whole and for each vendor."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from torchmatrix._protocol.outcome import RED
from torchmatrix._results.analysis.matrix import Matrix
from torchmatrix._results.analysis.traits import VENDOR, id_without_axes, traits_of
from torchmatrix._results.model import Column, Status, current_columns


class State(StrEnum):
    FAILED = "failed"
    INCOMPLETE = "incomplete"
    NOT_RUN = "not-run"
    PARTIAL = "partial"  # nothing is wrong with what ran, and the other columns were allowed not to run
    FITS = "fits"
    PASSED = "passed"
    STALE = "stale"

    @property
    def label(self) -> str:
        return self.replace("-", " ")


@dataclass
class VendorGroup:
    """One vendor's columns. A column whose vendor is not known is a group by itself."""

    name: str
    is_vendor: bool
    columns: list[int] = field(default_factory=list)
    state: State = State.NOT_RUN
    problems: int = 0


def state_of(columns: Sequence[Column]) -> State:
    current = current_columns(columns)
    statuses = {column.status for column in current}
    if columns and not current:
        return State.STALE
    if any(column.count(RED) for column in current):
        return State.FAILED
    if statuses <= {Status.NOT_RUN}:
        return State.NOT_RUN
    if any(column.leaves_run_incomplete for column in current):
        return State.INCOMPLETE
    if Status.NOT_RUN in statuses:
        return State.PARTIAL
    if Status.PASSED in statuses:
        return State.PASSED
    return State.FITS


def run_state(matrix: Matrix) -> State:
    if matrix.misses_coverage_threshold:
        return State.FAILED
    return state_of(matrix.columns)


def vendor_groups(matrix: Matrix) -> list[VendorGroup]:
    """Group the columns by vendor. Within a group, those that differ only in their axes stand side by side."""
    groups: dict[str, VendorGroup] = {}
    for number, column in enumerate(matrix.columns):
        vendor = traits_of(column).value(VENDOR)
        name = vendor or column.id
        group = groups.setdefault(name, VendorGroup(name, is_vendor=bool(vendor)))
        group.columns.append(number)
    columns_of_problems = [set(cause.columns) for cause in matrix.problems]
    stacks = [id_without_axes(column) for column in matrix.columns]
    for group in groups.values():
        group.columns.sort(key=lambda number: stacks.index(stacks[number]))
        group.state = state_of([matrix.columns[number] for number in group.columns])
        group.problems = sum(not columns.isdisjoint(group.columns) for columns in columns_of_problems)
    vendors = sorted(name for name, group in groups.items() if group.is_vendor)
    others = [name for name in groups if name not in vendors]
    return [groups[name] for name in [*vendors, *others]]
