"""Finds what changed in each column since an earlier run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from torchmatrix._protocol.outcome import GREEN, RED, Outcome
from torchmatrix._results.analysis.causes import FAILING
from torchmatrix._results.analysis.rows import line_up
from torchmatrix._results.analysis.traits import axis_values, id_without_axes
from torchmatrix._results.model import Column

_BEFORE, _NOW = 0, 1  # the two columns of a comparison


class ChangeKind(StrEnum):
    """The values are keys of report.json."""

    NEW_FAILURE = "new_failures"
    FIXED = "fixed"
    NEWLY_SKIPPED = "newly_skipped"
    VANISHED = "vanished"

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
    packages: dict[str, PackageChange]


def compare(columns: Sequence[Column], baseline: Sequence[Column]) -> list[Changes]:
    """Compare each column that ran with its counterpart in the baseline, if it has one."""
    candidates = [column for column in baseline if column.results]
    changes = []
    for column in columns:
        if column.stale or column.not_run:
            continue
        if counterpart := _counterpart(column, candidates):
            changes.append(_compare_pair(counterpart, column))
    return changes


def package_changes(before: Mapping[str, str], now: Mapping[str, str]) -> dict[str, PackageChange]:
    changes = {}
    for name in sorted({*before, *now}):
        if before.get(name) != now.get(name):
            changes[name] = PackageChange(before.get(name), now.get(name))
    return changes


def _counterpart(column: Column, baseline: Sequence[Column]) -> Column | None:
    """Return the column of the same id, else the only one of the same stack, else the only one, axis by axis."""
    same_id = [earlier for earlier in baseline if earlier.id == column.id]
    comparable = [earlier for earlier in baseline if _agree_on_shared_axes(earlier, column)]
    same_stack = [earlier for earlier in comparable if _stack(earlier) == _stack(column)]
    same_values = [earlier for earlier in same_stack if axis_values(earlier) == axis_values(column)]
    for candidates in (same_id, same_values, same_stack, comparable):
        if len(candidates) == 1:
            return candidates[0]
    return None


def _agree_on_shared_axes(first: Column, second: Column) -> bool:
    others = axis_values(second)
    return all(others.get(axis, value) == value for axis, value in axis_values(first).items())


def _stack(column: Column) -> str:
    return id_without_axes(column).partition("@")[0]


def _compare_pair(before: Column, now: Column) -> Changes:
    changes = Changes(now.id, before.id, tests={kind: [] for kind in ChangeKind}, packages={})
    for row in line_up([before, now]):
        kind = _change_kind(row.outcome(_BEFORE), row.outcome(_NOW))
        if kind is ChangeKind.VANISHED:
            changes.tests[kind].append(row.real_id(_BEFORE))
        elif kind is not None:
            changes.tests[kind].append(row.real_id(_NOW))
    if before.packages and now.packages:
        changes.packages = package_changes(before.packages, now.packages)
    return changes


def _change_kind(before: Outcome | None, now: Outcome | None) -> ChangeKind | None:
    if now is None:
        return ChangeKind.VANISHED
    if now in RED and before not in RED:
        return ChangeKind.NEW_FAILURE
    if now in GREEN and before in FAILING:
        return ChangeKind.FIXED
    if now is Outcome.SKIPPED and before not in (None, Outcome.SKIPPED, Outcome.MISSING):
        return ChangeKind.NEWLY_SKIPPED
    return None
