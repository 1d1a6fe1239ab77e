"""What changed in each column since an earlier run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from torchmatrix._protocol.outcome import GREEN, RED
from torchmatrix._results.analysis.rows import line_up
from torchmatrix._results.model import Column

KINDS = {"new_failures": "new failure", "fixed": "fixed", "newly_skipped": "newly skipped", "vanished": "vanished"}


@dataclass
class Changes:
    column: str
    baseline: str
    tests: dict[str, list[str]] = field(default_factory=lambda: {kind: [] for kind in KINDS})
    packages: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)


def package_changes(before: Mapping[str, str], now: Mapping[str, str]) -> dict[str, tuple[str | None, str | None]]:
    return {
        name: (before.get(name), now.get(name)) for name in sorted({*before, *now}) if before.get(name) != now.get(name)
    }


def _kind(before: str, now: str) -> str:
    if not now:
        return "vanished"
    if now in RED and before not in RED:
        return "new_failures"
    if now in GREEN and (before in RED or before == "xfailed"):
        return "fixed"
    return "newly_skipped" if now == "skipped" and before not in ("", "skipped", "missing") else ""


def _counterpart(column: Column, earlier: Sequence[Column]) -> Column | None:
    """The column of the same id, else the only one of the same stack, else the only one."""
    same_stack = [old for old in earlier if old.id.partition("@")[0] == column.id.partition("@")[0]]
    for candidates in ([old for old in earlier if old.id == column.id], same_stack, earlier):
        if len(candidates) == 1:
            return candidates[0]
    return None


def compare(columns: Sequence[Column], baseline: Sequence[Column]) -> list[Changes]:
    earlier = [column for column in baseline if column.results]
    found = []
    for column in columns:
        if column.stale or column.not_run or (old := _counterpart(column, earlier)) is None:
            continue
        changes = Changes(column.id, old.id)
        for row in line_up([old, column]):
            before, now = (cell.outcome if cell else "" for cell in row.cells)
            if kind := _kind(before, now):
                changes.tests[kind].append(row.real_id(1 if now else 0))
        if old.packages and column.packages:
            changes.packages = package_changes(old.packages, column.packages)
        found.append(changes)
    return found
