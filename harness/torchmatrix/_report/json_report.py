"""Writes report.json, which docs/report.schema.json describes."""

import dataclasses
import json
from typing import Any, TextIO

from torchmatrix import __version__
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import RED, Outcome
from torchmatrix._report import words
from torchmatrix._results.analysis import rerun
from torchmatrix._results.analysis.baseline import Changes
from torchmatrix._results.analysis.causes import Cause
from torchmatrix._results.analysis.coverage import CombinedCoverage
from torchmatrix._results.analysis.matrix import Matrix
from torchmatrix._results.analysis.rows import Row
from torchmatrix._results.model import Column


def write(matrix: Matrix, file: TextIO) -> None:
    """Write the tests one at a time, so that the whole document is never in memory."""
    head = json.dumps(_head(matrix), indent=1)
    file.write(head.removesuffix("\n}"))
    file.write(',\n "tests": [')
    separator = ""
    for row in matrix.rows:
        file.write(f"{separator}\n  {json.dumps(_test(matrix, row))}")
        separator = ","
    file.write("\n ]\n}\n")


def _head(matrix: Matrix) -> dict[str, Any]:
    baseline = None
    if matrix.changes is not None:
        baseline = [_changes(changes) for changes in matrix.changes]
    return {
        "version": _version(matrix),
        "torchmatrix": __version__,
        "exit_status": matrix.exit_status,
        "columns": [_column(column) for column in matrix.columns],
        "notes": matrix.notes,
        "causes": [_cause(matrix, cause) for cause in matrix.causes],
        "baseline": baseline,
        "coverage": _coverage(matrix.coverage),
    }


def _version(matrix: Matrix) -> int:
    """Return 2 only for a report with `fits` in it, which a program written for version 1 would not know."""
    if any(column.count({Outcome.FITS}) for column in matrix.columns):
        return 2
    return 1


def _coverage(coverage: CombinedCoverage | None) -> dict[str, Any] | None:
    if coverage is None:
        return None
    percent = None
    if coverage.files:
        percent = coverage.totals.percent
    return {
        "percent": percent,
        "threshold": coverage.threshold,
        "columns": {column: totals.percent for column, totals in coverage.by_column.items()},
        "only": coverage.exclusive_lines,
    }


def _column(column: Column) -> dict[str, Any]:
    used_device = None
    if use := column.device_use:
        used_device = {"tests": use.tests_that_used_it, "of": use.tests_that_ran}
    return {
        "id": column.id,
        "status": column.status,
        "counts": column.counts,
        "reason": "\n".join(column.reasons),
        "stale": column.stale,
        "used_device": used_device,
        "facts": column.facts,
        "packages": column.packages,
    }


def _cause(matrix: Matrix, cause: Cause) -> dict[str, Any]:
    return {
        "message": cause.message,
        "frame": cause.frame,
        "advice": cause.advice,
        "link": cause.link,
        "known": cause.known,
        "columns": [matrix.columns[number].id for number in cause.columns],
        "tests": [matrix.rows[number].id for number in cause.rows],
        "rerun": words.rerun_command(matrix, cause),
        "debug": words.debug_command(matrix, cause),
    }


def _changes(changes: Changes) -> dict[str, Any]:
    entry: dict[str, Any] = {"column": changes.column, "baseline": changes.baseline}
    for kind, tests in changes.tests.items():
        entry[kind] = tests
    entry["packages"] = changes.packages
    return entry


def _test(matrix: Matrix, row: Row) -> dict[str, Any]:
    results = {}
    for number, column in enumerate(matrix.columns):
        cell = row.cells[number]
        if cell is None:
            continue
        result: dict[str, Any] = {"outcome": cell.outcome, "duration": round(cell.duration, 3)}
        if row.real_ids:
            result["id"] = row.real_ids[number]
        if cell.outcome is not Outcome.PASSED:
            result.update(_texts(cell, column, row.real_id(number)))
        elif cell.note:
            result["note"] = cell.note
        if cell.suspects:
            result["suspects"] = [dataclasses.asdict(suspect) for suspect in cell.suspects]
        results[column.id] = result
    entry: dict[str, Any] = {"id": row.id, "results": results}
    if row.verdict:
        entry["verdict"] = dataclasses.asdict(row.verdict)
    return entry


def _texts(cell: Result, column: Column, test: str) -> dict[str, str]:
    """Return a cell's message, and those of its other texts that are not empty."""
    optional = {
        "details": cell.details,
        "output": cell.output,
        "script": cell.script,
        "note": cell.note,
        "link": cell.link,
    }
    if cell.outcome is not Outcome.SKIPPED:
        optional["rerun"] = rerun.command(column, test)
    if cell.outcome in RED:
        optional["debug"] = rerun.debug_command(column, test)
    texts = {"message": cell.message}
    for key, text in optional.items():
        if text:
            texts[key] = text
    return texts
