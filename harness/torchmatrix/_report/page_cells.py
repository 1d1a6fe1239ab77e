"""Packs the cells of the matrix for the page. Cells that say the same share one record."""

import dataclasses
from collections.abc import Hashable
from typing import Any

from torchmatrix._protocol import measurements
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.kernels import Kernel
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._protocol.text import capped
from torchmatrix._report import audit_words
from torchmatrix._results.analysis.matrix import Matrix

_TEXT_BUDGET = 12_000_000  # characters of tracebacks and output, spent on the top rows first
_SCRIPT_BUDGET = 3_000_000  # a suspect's script holds its inputs, which do not compress
_SHORT_MESSAGE_LIMIT = 200
_LEFT_OUT = "[Left out to keep this page small. See the column's folder, or report.json.]"
_NOT_COLLECTED, _PLAIN_PASS = 0, 1


@dataclasses.dataclass
class PackedColumn:
    """Each list has an entry for each row."""

    records: list[int] = dataclasses.field(default_factory=list)
    milliseconds: list[int] = dataclasses.field(default_factory=list)
    peak_bytes: dict[int, int] = dataclasses.field(default_factory=dict)  # by row


class Cells:
    def __init__(self, matrix: Matrix) -> None:
        self.records: list[dict[str, Any] | None] = [None, {"outcome": Outcome.PASSED}]
        self.columns = [PackedColumn() for _ in matrix.columns]
        self.kernel_numbers: dict[Kernel, int] = {}
        self._record_numbers: dict[Hashable, int] = {}
        self._characters = 0
        for row_number, row in enumerate(matrix.rows):
            for packed, cell in zip(self.columns, row.cells, strict=True):
                self._add(packed, row_number, cell)

    def _add(self, packed: PackedColumn, row: int, cell: Result | None) -> None:
        if cell is None:
            packed.records.append(_NOT_COLLECTED)
            packed.milliseconds.append(0)
            return
        packed.milliseconds.append(round(cell.duration * 1000))
        if cell.outcome is Outcome.PASSED and not cell.note and not cell.measurements:
            packed.records.append(_PLAIN_PASS)
            return
        packed.records.append(self._record_number(cell))
        if measurements.PEAK_MEMORY in cell.measurements:
            packed.peak_bytes[row] = int(cell.measurements[measurements.PEAK_MEMORY])

    def _record_number(self, cell: Result) -> int:
        observations: tuple[str, ...] = ()
        if cell.measurements:
            observations = audit_words.observations(cell)
        texts = (cell.message, cell.details, cell.output, cell.script, cell.note, cell.link)
        key = (cell.outcome, texts, cell.kernels, observations)
        if key not in self._record_numbers:
            self._record_numbers[key] = len(self.records)
            self.records.append(self._record(cell, observations))
        return self._record_numbers[key]

    def _record(self, cell: Result, observations: tuple[str, ...]) -> dict[str, Any]:
        fields = {
            "outcome": cell.outcome,
            "message": self._message(cell.message),
            "details": self._within_budget(cell.details),
            "output": self._within_budget(cell.output),
            "script": self._within_budget(cell.script),
            "note": cell.note,
            "link": cell.link,
            "observations": observations,
            "kernels": [self.kernel_numbers.setdefault(kernel, len(self.kernel_numbers)) for kernel in cell.kernels],
        }
        return {name: value for name, value in fields.items() if value}

    def _message(self, text: str) -> str:
        """Once the budget is spent, keep only the start and end of messages, for as much again."""
        if self._characters > 2 * _TEXT_BUDGET:
            return _LEFT_OUT
        if self._characters > _TEXT_BUDGET:
            text = capped(text, _SHORT_MESSAGE_LIMIT)
        self._characters += len(text)
        return text

    def _within_budget(self, text: str) -> str:
        if text and self._characters > _TEXT_BUDGET:
            return _LEFT_OUT
        self._characters += len(text)
        return text


def suspects(matrix: Matrix) -> list[dict[str, Any]]:
    """List every suspect with its cell, the worst of a cell first."""
    entries = []
    script_characters = 0
    for place in matrix.suspect_cells:
        cell = matrix.rows[place.row].cells[place.column]
        assert cell is not None
        for suspect in cell.suspects:
            entry = dataclasses.asdict(suspect) | place._asdict()
            entry["error"] = audit_words.error(suspect.error)
            entry["elsewhere"] = audit_words.errors_elsewhere(matrix, suspect, place)
            if script_characters + len(suspect.script) > _SCRIPT_BUDGET:
                entry["script"] = ""
            script_characters += len(entry["script"])
            entries.append(entry)
    return entries
