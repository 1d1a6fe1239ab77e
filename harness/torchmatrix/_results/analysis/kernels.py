"""Kernels by targets: what each Triton kernel needs on each absent GPU, so that near misses show."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.kernels import Kernel
from torchmatrix._protocol.outcome import RED, Outcome
from torchmatrix._protocol.target import Target
from torchmatrix._results.model import Column

NEAR_MISS_SHARE = 0.9  # of the target's shared memory


class Fit(StrEnum):
    """How a kernel does on a target, the worst first."""

    FAILS = "fails"
    NEAR_MISS = "near-miss"
    PASSED_OVER = "passed-over"  # some of its forms cannot run, and an autotuner or the caller went on without them
    FITS = "fits"


@dataclass(frozen=True)
class Form:
    """One compiled form of a kernel, and the first test that launched it."""

    kernel: Kernel
    test: str


@dataclass(frozen=True)
class KernelCell:
    """One kernel on one target. Each list has the form that needs most shared memory first."""

    target: Target
    failing: Sequence[Form]
    fitting: Sequence[Form]
    passed_over: Sequence[Form]

    @property
    def shown(self) -> Form:
        """The form that stands for the cell: the largest that fails, or else the largest that fits."""
        return (self.failing or self.fitting or self.passed_over)[0]

    @property
    def share_of_shared_memory(self) -> float:
        """What the shown form needs, where 1 is all that the target has."""
        if not self.target.shared_bytes:
            return 0.0
        return self.shown.kernel.shared_bytes / self.target.shared_bytes

    @property
    def most_registers(self) -> int:
        return max((form.kernel.registers for form in [*self.failing, *self.fitting]), default=0)

    @property
    def most_spills(self) -> int:
        return max((form.kernel.spills for form in [*self.failing, *self.fitting]), default=0)

    @property
    def fit(self) -> Fit:
        if self.failing:
            return Fit.FAILS
        if self.fitting and self.share_of_shared_memory >= NEAR_MISS_SHARE:
            return Fit.NEAR_MISS
        if self.passed_over:
            return Fit.PASSED_OVER
        return Fit.FITS


@dataclass(frozen=True)
class KernelRow:
    name: str
    source: str
    cells: Sequence[KernelCell | None]  # by the table's columns; None where no test launched it

    @property
    def fit(self) -> Fit:
        """The worst of its cells."""
        return min((cell.fit for cell in self.cells if cell), key=list(Fit).index)


@dataclass(frozen=True)
class KernelTable:
    columns: Sequence[Column]  # those that ran as a target, have checked a kernel, and are not stale
    rows: Sequence[KernelRow]  # the worst first


def table(columns: Sequence[Column]) -> KernelTable | None:
    """Line up the kernels of the targets' columns. Return None if no column has checked one."""
    target_columns = []
    cells_by_column = []
    for column in sorted(columns, key=_by_target):
        if column.target and not column.stale and (cells := _cells_of(column, column.target)):
            target_columns.append(column)
            cells_by_column.append(cells)
    if not target_columns:
        return None
    rows = []
    for key in sorted(set().union(*cells_by_column)):
        rows.append(KernelRow(key.name, key.source, [cells.get(key) for cells in cells_by_column]))
    rows.sort(key=_urgency)
    return KernelTable(target_columns, rows)


def _by_target(column: Column) -> tuple[str, int, str]:
    """Return a key that puts one target's columns side by side, and sm_90 before sm_100."""
    if column.target is None:
        return "", 0, ""
    return column.target.vendor, len(column.target.arch), column.target.arch


def _urgency(row: KernelRow) -> tuple[int, float]:
    largest_share = max(cell.share_of_shared_memory for cell in row.cells if cell)
    return list(Fit).index(row.fit), -largest_share


@dataclass(frozen=True, order=True)
class _RowKey:
    name: str
    source: str


@dataclass
class _Launches:
    """The first test that launched each form of one kernel, by what came of it."""

    failing: dict[Kernel, str] = field(default_factory=dict)
    fitting: dict[Kernel, str] = field(default_factory=dict)
    passed_over: dict[Kernel, str] = field(default_factory=dict)

    def add(self, kernel: Kernel, test: str, result: Result) -> None:
        if not kernel.problem:
            self.fitting.setdefault(kernel, test)
        elif _fails_its_test(kernel, result):
            self.failing.setdefault(kernel, test)
        else:
            self.passed_over.setdefault(kernel, test)


def _cells_of(column: Column, target: Target) -> dict[_RowKey, KernelCell]:
    launches_by_key: dict[_RowKey, _Launches] = defaultdict(_Launches)
    for test, result in column.results.items():
        for kernel in result.kernels:
            launches_by_key[_RowKey(kernel.name, kernel.source)].add(kernel, test, result)
    cells = {}
    for key, launches in launches_by_key.items():
        cells[key] = KernelCell(
            target,
            failing=_largest_first(launches.failing),
            fitting=_largest_first(launches.fitting),
            passed_over=_largest_first(launches.passed_over),
        )
    return cells


def _fails_its_test(kernel: Kernel, result: Result) -> bool:
    """Tell whether a form with a problem is a finding. A candidate is one only if no other form of it could run."""
    if result.outcome not in RED | {Outcome.XFAILED}:
        return False
    if not kernel.is_candidate:
        return True
    siblings = [other for other in result.kernels if other.name == kernel.name]
    return all(other.problem and other.is_candidate for other in siblings)


def _largest_first(test_by_kernel: dict[Kernel, str]) -> list[Form]:
    forms = [Form(kernel, test) for kernel, test in test_by_kernel.items()]
    return sorted(forms, key=lambda form: form.kernel.shared_bytes, reverse=True)
