"""Packs the matrix into the data from which page.js draws the grid."""

import dataclasses
from typing import Any

from torchmatrix._protocol.attempts import ROWS_WITHOUT_A_TEST, Result
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._protocol.text import capped
from torchmatrix._results.analysis import rerun
from torchmatrix._results.analysis.matrix import Matrix
from torchmatrix._results.analysis.notes import KNOWN_FAILURE_OUTCOMES
from torchmatrix._results.analysis.rows import Rank
from torchmatrix._results.analysis.verdicts import Verdict

MOST_CAUSES = 100
_TEXT_BUDGET = 12_000_000  # characters of tracebacks and output, spent on the top rows first
_SHORT_MESSAGE_LIMIT = 200
_LEFT_OUT = "[Left out to keep this page small. See the column's folder, or report.json.]"
# A column's outcomes are one string, with one character for each row.
_OUTCOME_CODES = {outcome: f"{number:x}" for number, outcome in enumerate(Outcome)}
_NOT_COLLECTED_CODE = "-"


class _Texts:
    """Stores each distinct text once, and gives it a number."""

    def __init__(self) -> None:
        self.numbers = {"": 0}
        self._characters = 0

    def add_cell(self, cell: Result) -> list[int]:
        """Return the numbers of a cell's texts, in the order in which page.js takes them."""
        numbers = [self._add(cell.message, is_message=True)]
        for text in (cell.details, cell.output, cell.script, cell.note, cell.link):
            numbers.append(self._add(text, is_message=False))
        return numbers

    def _add(self, text: str, *, is_message: bool) -> int:
        if text not in self.numbers:
            text = self._within_budget(text, is_message)
        if text not in self.numbers:
            self.numbers[text] = len(self.numbers)
            self._characters += len(text)
        return self.numbers[text]

    def _within_budget(self, text: str, is_message: bool) -> str:
        """Once the budget is spent, keep only the start and end of messages, for as much again."""
        if self._characters <= _TEXT_BUDGET:
            return text
        if is_message and self._characters < 2 * _TEXT_BUDGET:
            return capped(text, _SHORT_MESSAGE_LIMIT)
        return _LEFT_OUT


def build(matrix: Matrix) -> dict[str, Any]:
    texts = _Texts()
    cells = {}
    real_ids = {}
    verdict_numbers: dict[Verdict, int] = {}
    verdict_of_row = {}
    for row_number, row in enumerate(matrix.rows):
        if row.real_ids:
            real_ids[row_number] = row.real_ids
        if row.verdict:
            verdict_of_row[row_number] = verdict_numbers.setdefault(row.verdict, len(verdict_numbers))
        for column_number, cell in enumerate(row.cells):
            if cell and (cell.note or cell.outcome is not Outcome.PASSED):
                cells[f"{row_number},{column_number}"] = texts.add_cell(cell)
    return {
        "outcomeNames": {code: outcome for outcome, code in _OUTCOME_CODES.items()},
        "labels": {code: outcome.label for outcome, code in _OUTCOME_CODES.items()},
        "knownOutcomes": sorted(KNOWN_FAILURE_OUTCOMES),
        "rowsWithoutATest": sorted(ROWS_WITHOUT_A_TEST),
        "columns": [_column(matrix, number) for number in range(len(matrix.columns))],
        "ids": [row.id for row in matrix.rows],
        "realIds": real_ids,
        "notable": len(matrix.notable_rows),
        "uneven": sum(row.rank < Rank.AGREED for row in matrix.rows),
        "verdicts": [dataclasses.asdict(verdict) for verdict in verdict_numbers],
        "verdictOf": verdict_of_row,
        "causeRows": [cause.rows for cause in matrix.causes[:MOST_CAUSES]],
        "cells": cells,
        "texts": list(texts.numbers),
    }


def _column(matrix: Matrix, number: int) -> dict[str, Any]:
    codes = []
    milliseconds = []
    for row in matrix.rows:
        if cell := row.cells[number]:
            codes.append(_OUTCOME_CODES[cell.outcome])
            milliseconds.append(round(cell.duration * 1000))
        else:
            codes.append(_NOT_COLLECTED_CODE)
            milliseconds.append(0)
    column = matrix.columns[number]
    return {
        "id": column.id,
        "stale": column.stale,
        "rerun": rerun.command_parts(column),
        "outcomes": "".join(codes),
        "milliseconds": milliseconds,
    }
