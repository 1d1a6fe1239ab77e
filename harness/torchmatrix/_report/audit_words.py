"""The phrases about audits, and about what green cells hide, that the forms of the report share."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from torchmatrix._base.text import plural
from torchmatrix._protocol import measurements
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import GREEN
from torchmatrix._protocol.suspects import LARGEST_ERROR, Suspect
from torchmatrix._report import words
from torchmatrix._results.analysis import audit
from torchmatrix._results.analysis.audit import AuditSummary, Unchecked
from torchmatrix._results.analysis.causes import Place
from torchmatrix._results.analysis.differences import Difference, Kind
from torchmatrix._results.analysis.matrix import Matrix

_MOST_OPERATORS_NAMED = 3
_KIND_TITLES = {
    Kind.PEAK_MEMORY: "Peak memory differs",
    Kind.ATTENTION: "The attention back end differs",
    Kind.CPU_FALLBACK: "Operators fell back to the CPU",
    Kind.SLOW: "Far slower on one column",
}


class SuspectGroup(NamedTuple):
    """The cells whose first suspect is the same operator. `suspect` is that of the first cell."""

    suspect: Suspect
    cells: list[Place]
    passing_cells: list[Place]


def suspect_groups(matrix: Matrix) -> list[SuspectGroup]:
    groups: dict[tuple[str, str, bool], SuspectGroup] = {}
    for place in matrix.suspect_cells:
        cell = matrix.rows[place.row].cells[place.column]
        assert cell is not None
        suspect = cell.suspects[0]
        key = (suspect.operator, suspect.stage, bool(suspect.cause))  # TF32 must not explain a real fault away
        group = groups.setdefault(key, SuspectGroup(suspect, [], []))
        group.cells.append(place)
        if cell.outcome in GREEN:
            group.passing_cells.append(place)
    return list(groups.values())


def error(size: float) -> str:
    """Put an error into words. Its unit is the rounding error of the result's dtype."""
    if size >= LARGEST_ERROR:
        return "wrong"
    if size < 10:
        return f"{size:.2g} eps"
    return f"{size:,.0f} eps"


def suspect_summary(suspect: Suspect) -> str:
    text = f"{suspect.operator} ({suspect.stage}): {error(suspect.error)}"
    if suspect.source:
        text += f" at {suspect.source}"
    return text


def errors_elsewhere(matrix: Matrix, suspect: Suspect, place: Place) -> list[str]:
    """Return a phrase such as "0.5 eps on cpu" for each other column in which the operator was audited."""
    phrases = []
    for other in matrix.operator_errors.elsewhere(suspect, matrix.rows[place.row], place.column):
        if other.error is None:
            continue
        phrase = f"{error(other.error)} on {matrix.columns[other.column].id}"
        if not other.is_same_test:
            phrase += " (in other tests)"
        phrases.append(phrase)
    return phrases


def group_lines(matrix: Matrix, group: SuspectGroup) -> list[str]:
    """Say where a suspect shows, how the other columns do, and what its likely cause is."""
    lines = [f"In {words.reach(matrix, group.cells)}."]
    if group.passing_cells:
        lines.append(f"Green all the same: {words.reach(matrix, group.passing_cells)}.")
    if elsewhere := errors_elsewhere(matrix, group.suspect, group.cells[0]):
        lines.append(f"Elsewhere: {', '.join(elsewhere)}.")
    if group.suspect.cause:
        lines.append(group.suspect.cause)
    if group.suspect.script_file:
        column = matrix.columns[group.cells[0].column]
        lines.append(f"Its script is `{group.suspect.script_file}`, in the folder of {column.id}.")
    return lines


def summary(counts: AuditSummary) -> str:
    return (
        f"Audited {plural(counts.tests, 'test')}, {counts.tests_with_suspects:,} with a suspect. "
        f"Calls: {counts.checked_calls:,} checked, {counts.sampled_out_calls:,} repeats passed over, "
        f"{counts.unchecked_calls:,} not checked."
    )


def unchecked(entry: Unchecked) -> str:
    return f"{entry.operator}, {plural(entry.calls, 'call')}: {entry.reason}"


def unchecked_by_reason(entries: Sequence[Unchecked]) -> list[str]:
    """Return one phrase for each reason, so that the many random operators do not crowd the others out."""
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.reason].append(entry)
    phrases = []
    for reason, group in groups.items():
        operators = ", ".join(entry.operator for entry in group[:_MOST_OPERATORS_NAMED])
        if len(group) > _MOST_OPERATORS_NAMED:
            operators += f" and {len(group) - _MOST_OPERATORS_NAMED} more"
        phrases.append(unchecked(Unchecked(operators, reason, sum(entry.calls for entry in group))))
    return phrases


def observations(cell: Result) -> tuple[str, ...]:
    """List what was seen while a test ran, apart from its time and memory."""
    lines = []
    if backends := measurements.by_subject(cell.measurements, measurements.ATTENTION):
        lines.append(f"Attention back end: {', '.join(sorted(backends))}")
    if operators := measurements.by_subject(cell.measurements, measurements.CPU_FALLBACK):
        lines.append(f"Fell back to the CPU: {', '.join(sorted(operators))}")
    if audit.was_audited(cell):
        lines.append(f"Audited: {plural(int(cell.measurements.get(measurements.CHECKED, 0)), 'call')} checked")
        lines.extend(f"Not checked: {unchecked(entry)}" for entry in audit.unchecked_in([cell]))
    return tuple(lines)


def by_kind(differences: Sequence[Difference]) -> dict[Kind, list[Difference]]:
    groups = defaultdict(list)
    for difference in differences:
        groups[difference.kind].append(difference)
    return dict(groups)


def kind_summary(kind: Kind, differences: Sequence[Difference]) -> str:
    rows = {difference.row for difference in differences}
    return f"{_KIND_TITLES[kind]}: {plural(len(rows), 'test')}"
