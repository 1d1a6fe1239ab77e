"""The coverage of all columns together, and the lines that only one vendor ran."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from torchmatrix._protocol.coverage import FileCoverage, union
from torchmatrix._results.model import Column, current_columns

LinesByPath = dict[str, list[int]]


@dataclass(frozen=True)
class Totals:
    lines_run: int
    lines: int
    branches_run: int
    branches: int

    @property
    def percent(self) -> float:
        """Count lines and branches together, as coverage.py does."""
        if self.lines + self.branches == 0:
            return 100.0
        return 100 * (self.lines_run + self.branches_run) / (self.lines + self.branches)


@dataclass(frozen=True)
class CombinedCoverage:
    files: dict[str, FileCoverage]  # empty if there is a threshold, and no column measured anything
    by_column: dict[str, Totals]
    exclusive_lines: dict[str, LinesByPath]  # by vendor, or by column where all have one vendor
    threshold: float | None

    @property
    def totals(self) -> Totals:
        return totals_of(self.files.values())

    @property
    def misses_threshold(self) -> bool:
        if not self.threshold:
            return False
        return not self.files or self.totals.percent < self.threshold


def totals_of(files: Iterable[FileCoverage]) -> Totals:
    lines_run = lines_missing = branches_run = branches_missing = 0
    for file in files:
        lines_run += len(file.executed_lines)
        lines_missing += len(file.missing_lines)
        branches_run += len(file.executed_branches)
        branches_missing += len(file.missing_branches)
    return Totals(lines_run, lines_run + lines_missing, branches_run, branches_run + branches_missing)


def combine(columns: Sequence[Column], threshold: float | None) -> CombinedCoverage | None:
    """Combine the columns that are not stale. Return None if there is nothing to say."""
    ran = [column for column in current_columns(columns) if column.results]
    measured = [column for column in ran if column.coverage]
    if not measured and not (threshold and ran):
        return None
    by_column = {column.id: totals_of(column.coverage.values()) for column in measured}
    files = union(column.coverage for column in measured)
    return CombinedCoverage(files, by_column, _exclusive_lines(_groups(measured)), threshold)


def _groups(columns: Sequence[Column]) -> dict[str, dict[str, FileCoverage]]:
    columns_by_vendor = defaultdict(list)
    for column in columns:
        columns_by_vendor[str(column.facts.get("vendor", column.id))].append(column)
    if len(columns_by_vendor) == 1:
        return {column.id: column.coverage for column in columns}
    groups = {}
    for vendor, own_columns in columns_by_vendor.items():
        groups[vendor] = union(column.coverage for column in own_columns)
    return groups


def _exclusive_lines(groups: Mapping[str, Mapping[str, FileCoverage]]) -> dict[str, LinesByPath]:
    if len(groups) < 2:
        return {}
    groups_that_ran: dict[str, Counter[int]] = defaultdict(Counter)
    for files in groups.values():
        for path, file in files.items():
            groups_that_ran[path].update(file.executed_lines)
    exclusive: dict[str, LinesByPath] = defaultdict(dict)
    for name, files in groups.items():
        for path, file in files.items():
            if lines := [line for line in file.executed_lines if groups_that_ran[path][line] == 1]:
                exclusive[name][path] = lines
    return dict(exclusive)
