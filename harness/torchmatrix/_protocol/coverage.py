"""Which lines and branches of a project's files the tests ran."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class FileCoverage:
    """The fields are named as in coverage.py's JSON report. A branch is a line and the line that it goes to."""

    executed_lines: tuple[int, ...] = ()
    missing_lines: tuple[int, ...] = ()
    executed_branches: tuple[tuple[int, ...], ...] = ()
    missing_branches: tuple[tuple[int, ...], ...] = ()


def union(measurements: Iterable[Mapping[str, FileCoverage]]) -> dict[str, FileCoverage]:
    """Combine measurements by path. Whatever one of them executed is no longer missing."""
    combined: dict[str, FileCoverage] = {}
    for files in measurements:
        for path, file in files.items():
            combined[path] = _union_of_two(combined.get(path, FileCoverage()), file)
    return dict(sorted(combined.items()))


def _union_of_two(first: FileCoverage, second: FileCoverage) -> FileCoverage:
    lines = {*first.executed_lines, *second.executed_lines}
    branches = {*first.executed_branches, *second.executed_branches}
    missing_lines = {*first.missing_lines, *second.missing_lines} - lines
    missing_branches = {*first.missing_branches, *second.missing_branches} - branches
    return FileCoverage(
        executed_lines=tuple(sorted(lines)),
        missing_lines=tuple(sorted(missing_lines)),
        executed_branches=tuple(sorted(branches)),
        missing_branches=tuple(sorted(missing_branches)),
    )
