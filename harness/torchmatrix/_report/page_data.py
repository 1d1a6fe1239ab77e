"""Packs the matrix into the data that the page's scripts read. scripts/types.d.ts describes it."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from torchmatrix import __version__
from torchmatrix._protocol.attempts import ROWS_WITHOUT_A_TEST
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._report import kernel_words, page_cells, page_columns, states
from torchmatrix._report.states import VendorGroup
from torchmatrix._results.analysis import rerun
from torchmatrix._results.analysis.causes import Cause
from torchmatrix._results.analysis.matrix import Matrix
from torchmatrix._results.analysis.notes import KNOWN_FAILURE_OUTCOMES
from torchmatrix._results.analysis.rows import DEVICE, Rank, Row
from torchmatrix._results.analysis.traits import axis_values
from torchmatrix._results.analysis.verdicts import Verdict
from torchmatrix._results.model import Column
from torchmatrix._vendors import device_words

_ANY_TEST = "@TEST@"  # stands for a test's id in a command
_ROWS_THAT_SHOW_THE_DEVICE = 100


def build(matrix: Matrix) -> dict[str, Any]:
    cells = page_cells.Cells(matrix)
    columns = {}
    groups = states.vendor_groups(matrix)
    for group in groups:
        for number in group.columns:
            columns[number] = _column(matrix, number, group, cells.columns[number])
    verdict_numbers: dict[Verdict, int] = {}
    verdict_of_row = {}
    for row_number, row in enumerate(matrix.rows):
        if row.verdict:
            verdict_of_row[row_number] = verdict_numbers.setdefault(row.verdict, len(verdict_numbers))
    return {
        "version": __version__,
        "outcomes": {outcome: _outcome(outcome, matrix.columns) for outcome in Outcome},
        "rowsWithoutATest": sorted(ROWS_WITHOUT_A_TEST),
        "anyTest": _ANY_TEST,
        "notChecked": kernel_words.NOT_CHECKED_SENTENCE,
        "columns": [columns[number] for number in sorted(columns)],
        "columnOrder": list(columns),
        "axes": page_columns.axes(matrix.columns),
        "ids": [row.id for row in matrix.rows],
        "notableRows": len(matrix.notable_rows),
        "unevenRows": sum(row.rank < Rank.AGREED for row in matrix.rows),
        "verdicts": [dataclasses.asdict(verdict) for verdict in verdict_numbers],
        "verdictOfRow": verdict_of_row,
        "causes": [_cause(cause) for cause in matrix.causes],
        "records": cells.records,
        "kernels": [dataclasses.asdict(kernel) for kernel in cells.kernel_numbers],
        "suspects": page_cells.suspects(matrix),
        "differences": [{"row": difference.row, "text": difference.text} for difference in matrix.differences],
    }


def _cause(cause: Cause) -> dict[str, Any]:
    return {"message": cause.message, "place": cause.place, "advice": cause.advice, "cells": cause.cells}


def _outcome(outcome: Outcome, columns: Sequence[Column]) -> dict[str, Any]:
    return {
        "label": outcome.label,
        "colour": outcome.colour.value,
        "severity": outcome.severity,
        "isKnown": outcome in KNOWN_FAILURE_OUTCOMES,
        "isPresent": any(outcome in column.counts for column in columns),
    }


def _column(matrix: Matrix, number: int, group: VendorGroup, packed: page_cells.PackedColumn) -> dict[str, Any]:
    column = matrix.columns[number]
    device_word = _device_word(matrix.rows, number)
    return {
        "id": column.id,
        "group": group.name,
        "shortName": page_columns.short_name(column, group),
        "axes": dict(axis_values(column)),
        "isStale": column.stale,
        "isTarget": bool(column.target),
        "hasResults": bool(column.results),
        "facts": page_columns.facts(column),
        "variables": page_columns.variables(column),
        "packages": column.packages,
        "commands": _commands(column),
        "records": packed.records,
        "milliseconds": packed.milliseconds,
        "peakBytes": packed.peak_bytes,
        "deviceWord": device_word,
        "otherIds": _other_ids(matrix.rows, number, device_word),
        "changes": _changed_rows(matrix, number),
    }


def _commands(column: Column) -> dict[str, str] | None:
    parts = rerun.command_parts(column)
    if parts is None:
        return None
    return {
        "all": parts.before + parts.after,
        "one": rerun.command(column, _ANY_TEST),
        "debug": rerun.debug_command(column, _ANY_TEST),
    }


def _with_device(row_id: str, word: str) -> str:
    """Put a device into a row's id, as `realId` in scripts/report.js does. So the page need not hold each cell's id."""
    return row_id.replace(f"{DEVICE}::", f"{word.upper()}::").replace(DEVICE, word)


def _device_word(rows: Sequence[Row], column: int) -> str:
    """Return the word with which a column's ids most often name its device."""
    sample = []
    for row in rows:
        if row.real_ids and row.real_ids[column]:
            sample.append(row)
        if len(sample) == _ROWS_THAT_SHOW_THE_DEVICE:
            break

    def matches(word: str) -> int:
        return sum(_with_device(row.id, word) == row.real_id(column) for row in sample)

    with_index = [f"{word}:0" for word in device_words()]
    return max([*device_words(), *with_index], key=matches)


def _other_ids(rows: Sequence[Row], column: int, device_word: str) -> dict[int, str]:
    """Return, by row, the column's ids that do not follow from the row's id and the column's device."""
    ids = {}
    for number, row in enumerate(rows):
        if DEVICE not in row.id and not row.real_ids:
            continue
        real_id = row.real_id(column)
        if real_id and real_id != _with_device(row.id, device_word):
            ids[number] = real_id
    return ids


def _changed_rows(matrix: Matrix, column: int) -> dict[str, list[int]]:
    """Return the rows of each kind of change since the baseline."""
    rows_by_kind: dict[str, list[int]] = {}
    for changes in matrix.changes or ():
        if changes.column != matrix.columns[column].id:
            continue
        row_numbers = {row.real_id(column): number for number, row in enumerate(matrix.rows) if row.cells[column]}
        for kind, tests in changes.tests.items():
            rows_by_kind[kind] = [row_numbers[test] for test in tests if test in row_numbers]
    return rows_by_kind
