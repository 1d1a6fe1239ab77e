"""Groups the failures that have one cause."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import RED, Outcome
from torchmatrix._results.analysis import advice
from torchmatrix._results.analysis.rows import Row
from torchmatrix._results.analysis.signatures import Diagnosis, Signature, diagnose, headline, normalize_message
from torchmatrix._results.model import Column

__all__ = ["FAILING", "Cause", "Place", "find", "headline", "normalize_message"]

FAILING = RED | {Outcome.XFAILED}


class Place(NamedTuple):
    """Where a cell is in the matrix."""

    row: int
    column: int


@dataclass
class Cause:
    """Failures that belong together. The texts are those of the first."""

    message: str
    frame: str = ""  # the innermost one
    place: str = ""  # where the user's code failed
    advice: str = ""
    link: str = ""
    known: bool = False
    cells: list[Place] = field(default_factory=list)
    new_failures: int = 0  # its cells that were not red in the baseline
    old_failures: int = 0  # and those that were

    @property
    def rows(self) -> list[int]:
        return sorted({place.row for place in self.cells})

    @property
    def columns(self) -> list[int]:
        return sorted({place.column for place in self.cells})

    @property
    def is_new(self) -> bool:
        return self.new_failures > 0 and self.old_failures == 0


def find(columns: Sequence[Column], rows: Sequence[Row], counted_columns: Sequence[int]) -> list[Cause]:
    """Group the counted columns' failures, in the order in which each cause first shows."""
    causes: dict[Signature, Cause] = {}
    first_errors = {}
    for row_number, row in enumerate(rows):
        if row.verdict is None:  # it fails nowhere
            continue
        for column_number in counted_columns:
            cell = row.cells[column_number]
            if cell is None or cell.outcome not in FAILING:
                continue
            diagnosis = diagnose(cell, row.id)
            if diagnosis.signature not in causes:
                causes[diagnosis.signature] = _new_cause(cell, diagnosis)
                first_errors[diagnosis.signature] = diagnosis.error
            causes[diagnosis.signature].cells.append(Place(row_number, column_number))
    for signature, cause in causes.items():
        if first_errors[signature]:
            affected_columns = [columns[number] for number in cause.columns]
            cause.advice = advice.for_failure(first_errors[signature], affected_columns)
    return list(causes.values())


def _new_cause(result: Result, diagnosis: Diagnosis) -> Cause:
    if result.outcome is Outcome.XFAILED:
        return Cause(diagnosis.title, link=result.link, known=True)
    cause = Cause(diagnosis.title, result.frame, diagnosis.place)
    if result.suspects:
        cause.advice = result.suspects[0].cause
    return cause
