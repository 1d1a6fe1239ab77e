"""What the audits of several columns say together."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from torchmatrix._protocol import measurements
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import GREEN
from torchmatrix._protocol.suspects import COMPILED, Suspect
from torchmatrix._results.analysis.rows import Row
from torchmatrix._results.model import Column


class ErrorElsewhere(NamedTuple):
    """A suspect's operator in another column."""

    column: int
    error: float | None  # None if no audit has checked the operator there
    is_same_test: bool  # if not, the error is the largest in that column's other tests


class Unchecked(NamedTuple):
    operator: str
    reason: str
    calls: int


@dataclass(frozen=True)
class AuditSummary:
    """How much of one column was checked."""

    tests: int
    tests_with_suspects: int
    checked_calls: int
    sampled_out_calls: int
    unchecked: list[Unchecked]  # the most frequent first
    seconds: float

    @property
    def unchecked_calls(self) -> int:
        return sum(entry.calls for entry in self.unchecked)


class OperatorErrors:
    """Looks up a suspect's operator in the other columns."""

    def __init__(self, columns: Sequence[Column], counted_columns: Sequence[int]) -> None:
        self._largest_by_column = {number: _largest_errors(columns[number]) for number in counted_columns}

    def elsewhere(self, suspect: Suspect, row: Row, own_column: int) -> list[ErrorElsewhere]:
        """Return one entry for each other column."""
        subject = suspect.operator
        if suspect.stage == COMPILED:  # a graph is only cut down to its operators where it is wrong
            subject = measurements.COMPILED_GRAPH
        errors = []
        for number, largest_errors in self._largest_by_column.items():
            if number == own_column:
                continue
            cell = row.cells[number]
            if cell is not None and measurements.ERROR + subject in cell.measurements:
                errors.append(ErrorElsewhere(number, cell.measurements[measurements.ERROR + subject], True))
            elif suspect.stage == COMPILED:  # another test has other graphs
                errors.append(ErrorElsewhere(number, None, False))
            else:
                errors.append(ErrorElsewhere(number, largest_errors.get(subject), False))
        return errors


def was_audited(result: Result) -> bool:
    return measurements.AUDIT_SECONDS in result.measurements


def passes_with_a_suspect(result: Result) -> bool:
    return bool(result.suspects) and result.outcome in GREEN


def summarize(column: Column) -> AuditSummary | None:
    """Add up a column's audited tests. Return None if it has none."""
    audited = [result for result in column.results.values() if was_audited(result)]
    if not audited:
        return None
    return AuditSummary(
        tests=len(audited),
        tests_with_suspects=sum(bool(result.suspects) for result in audited),
        checked_calls=int(_total(audited, measurements.CHECKED)),
        sampled_out_calls=int(_total(audited, measurements.SAMPLED_OUT)),
        unchecked=unchecked_in(audited),
        seconds=_total(audited, measurements.AUDIT_SECONDS),
    )


def unchecked_in(results: Sequence[Result]) -> list[Unchecked]:
    """List what could not be checked in these cells, the most frequent first."""
    calls: Counter[str] = Counter()
    for result in results:
        for subject, count in measurements.by_subject(result.measurements, measurements.UNCHECKED).items():
            calls[subject] += int(count)
    entries = []
    for subject, count in calls.most_common():
        operator, _, reason = subject.partition(": ")
        entries.append(Unchecked(operator, reason, count))
    return entries


def _total(results: Sequence[Result], name: str) -> float:
    return sum(result.measurements.get(name, 0) for result in results)


def _largest_errors(column: Column) -> dict[str, float]:
    largest: dict[str, float] = {}
    for result in filter(was_audited, column.results.values()):
        for operator, error in measurements.by_subject(result.measurements, measurements.ERROR).items():
            largest[operator] = max(error, largest.get(operator, 0))
    return largest
