"""Finds what changed in each column since an earlier run, and what could not be compared."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from torchmatrix._protocol.outcome import GREEN, RED, Outcome
from torchmatrix._results.analysis import counterparts
from torchmatrix._results.analysis.causes import FAILING
from torchmatrix._results.analysis.rows import Row, line_up
from torchmatrix._results.model import Column, current_columns

_BEFORE, _NOW = 0, 1  # the two columns of a comparison
_NOT_FAILING = GREEN | {Outcome.FITS}


class ChangeKind(StrEnum):
    """The values are keys of report.json."""

    NEW_FAILURE = "new_failures"
    FIXED = "fixed"
    NEWLY_SKIPPED = "newly_skipped"
    VANISHED = "vanished"
    COULD_NOT_BE_COMPARED = "not_compared"  # one of the two runs ended without the test's result

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


class PackageChange(NamedTuple):
    """A package's two versions. One is None where the package is absent."""

    before: str | None
    now: str | None


@dataclass
class Changes:
    column: str
    baseline: str
    tests: dict[ChangeKind, list[str]]
    packages: dict[str, PackageChange] = field(default_factory=dict)
    caution: str = ""  # why the two columns are not alike
    still_red: set[str] = field(default_factory=set)

    @property
    def urgency(self) -> tuple[int, int]:
        """Return a key that is largest for the column with most new failures, and then for that with most changes."""
        return len(self.tests[ChangeKind.NEW_FAILURE]), sum(map(len, self.tests.values()))


class NotCompared(NamedTuple):
    column: str
    reason: str


class Comparison(NamedTuple):
    changes: list[Changes]
    not_compared: list[NotCompared]


def compare(columns: Sequence[Column], baseline: Sequence[Column]) -> Comparison:
    """Compare each column that ran with its counterpart in the baseline. Say why any other is left out."""
    comparison = Comparison([], [])
    current = current_columns(columns)
    ran = [column for column in current if not column.not_run]
    candidates = [column for column in baseline if column.results]
    for column in current:
        if column.not_run:
            comparison.not_compared.append(NotCompared(column.id, "it did not run"))
        elif counterpart := counterparts.find(column, ran, candidates):
            comparison.changes.append(_compare_pair(counterpart, column))
        else:
            comparison.not_compared.append(NotCompared(column.id, _why_without_counterpart(column, baseline)))
    named_ids = {column.id for column in current} | {changes.baseline for changes in comparison.changes}
    for earlier in candidates:
        if earlier.id not in named_ids:
            comparison.not_compared.append(NotCompared(earlier.id, "only the baseline has it"))
    return comparison


def package_changes(before: Mapping[str, str], now: Mapping[str, str]) -> dict[str, PackageChange]:
    changes = {}
    for name in sorted({*before, *now}):
        if before.get(name) != now.get(name):
            changes[name] = PackageChange(before.get(name), now.get(name))
    return changes


def _why_without_counterpart(column: Column, baseline: Sequence[Column]) -> str:
    if any(earlier.id == column.id for earlier in baseline):
        return "it has no results in the baseline"
    return f"no one column of the baseline is like it. To choose one, give `--baseline {column.id}=PATH`"


def _compare_pair(before: Column, now: Column) -> Changes:
    changes = Changes(now.id, before.id, tests={kind: [] for kind in ChangeKind}, caution=_caution(before, now))
    for row in line_up([before, now]):
        test = row.real_id(_NOW) or row.real_id(_BEFORE)
        if _lacks_a_result(row, _BEFORE, before) or _lacks_a_result(row, _NOW, now):
            changes.tests[ChangeKind.COULD_NOT_BE_COMPARED].append(test)
        elif kind := _change_kind(row.outcome(_BEFORE), row.outcome(_NOW)):
            changes.tests[kind].append(test)
        elif row.outcome(_NOW) in RED:
            changes.still_red.add(test)
    if before.packages and now.packages:
        changes.packages = package_changes(before.packages, now.packages)
    return changes


def _caution(before: Column, now: Column) -> str:
    earlier, later = counterparts.hardware(before), counterparts.hardware(now)
    if earlier and later and earlier != later:
        return f"the baseline ran on {earlier}, and this column on {later}"
    return ""


def _lacks_a_result(row: Row, number: int, column: Column) -> bool:
    """Tell whether a column ended early without this test. One that has no plan cannot say that a test is gone."""
    outcome = row.outcome(number)
    if outcome is None:
        return bool(column.problems) and not column.count({Outcome.MISSING})
    return outcome is Outcome.MISSING


def _change_kind(before: Outcome | None, now: Outcome | None) -> ChangeKind | None:
    if now is None:
        return ChangeKind.VANISHED
    if now in RED and before not in RED:
        return ChangeKind.NEW_FAILURE
    if now in _NOT_FAILING and before in FAILING:
        return ChangeKind.FIXED
    if now is Outcome.SKIPPED and before not in (None, Outcome.SKIPPED):
        return ChangeKind.NEWLY_SKIPPED
    return None
