"""The two sentences with which every form of the report sums the run up."""

from collections import Counter
from collections.abc import Sequence

from torchmatrix._base.text import plural
from torchmatrix._protocol.outcome import RED
from torchmatrix._report import states
from torchmatrix._report.states import State
from torchmatrix._results.analysis.matrix import Matrix
from torchmatrix._results.model import Column, Status, current_columns

# What is said of one column, and of several, in the order in which a headline says it.
_VERBS = {
    Status.PASSED: ("passed", "passed"),
    Status.FITS: ("fits", "fit"),
    Status.INCOMPLETE: ("is incomplete", "are incomplete"),
    Status.NOT_RUN: ("did not run", "did not run"),
}
_MOST_VENDORS = 6


def of_columns(columns: Sequence[Column]) -> str:
    """Return the headline for columns whose failures have not been grouped into problems."""
    failures = sum(column.count(RED) for column in current_columns(columns))
    return _headline(columns, plural(failures, "failure"))


def of_matrix(matrix: Matrix) -> str:
    """Return a text such as "Failed: 3 problems in 2 of 5 columns; 1 passed, 2 did not run"."""
    if matrix.misses_coverage_threshold and not matrix.problems:
        return f"Failed: the coverage threshold is not reached; {_tally_with_total(matrix.columns)}"
    return _headline(matrix.columns, plural(len(matrix.problems), "problem"))


def problems(matrix: Matrix) -> str:
    """Say which problems are new, which vendor has them, and what else needs a look. It may be empty."""
    sentences = []
    if matrix.problems and matrix.changes:
        sentences.append(_novelty(matrix))
    groups = states.vendor_groups(matrix)
    if matrix.problems and len(groups) > 1:
        sentences.append(_problems_by_vendor(groups))
    if known := len(matrix.causes) - len(matrix.problems):
        sentences.append(f"Not counted: {plural(known, 'known failure')}.")
    return " ".join(sentences)


def _headline(columns: Sequence[Column], what_failed: str) -> str:
    current = current_columns(columns)
    state = states.state_of(current)
    if state is State.NOT_RUN:
        state = State.INCOMPLETE
    if state is not State.FAILED:
        return f"{state.capitalize()}: {_tally_with_total(current)}"
    red_count = sum(bool(column.count(RED)) for column in current)
    text = f"Failed: {what_failed} in {red_count} of {plural(len(current), 'column')}"
    if others := _tally(current):
        text += f"; {', '.join(others)}"
    return text


def _tally(columns: Sequence[Column]) -> list[str]:
    """Return a phrase such as "2 did not run" for each status but that of a failed column."""
    counts = Counter(column.status for column in current_columns(columns))
    phrases = []
    for status, (of_one, of_several) in _VERBS.items():
        if counts[status] == 1:
            phrases.append(f"1 {of_one}")
        elif counts[status]:
            phrases.append(f"{counts[status]} {of_several}")
    return phrases


def _tally_with_total(columns: Sequence[Column]) -> str:
    total = plural(len(current_columns(columns)), "column")
    return ", ".join(_tally(columns)).replace(" ", f" of {total} ", 1) or "no column ran"


def _novelty(matrix: Matrix) -> str:
    new_count = sum(cause.is_new for cause in matrix.problems)
    text = f"Since the baseline: {plural(new_count, 'new problem')}"
    if grown := sum(bool(cause.new_failures) and not cause.is_new for cause in matrix.problems):
        text += f", {grown:,} older with new failures"
    if unknown := sum(not cause.new_failures and not cause.old_failures for cause in matrix.problems):
        text += f", {unknown:,} not compared"
    return f"{text}."


def _problems_by_vendor(groups: Sequence[states.VendorGroup]) -> str:
    affected = [group for group in groups if group.problems]
    affected.sort(key=lambda group: -group.problems)
    phrases = [f"{group.problems:,} on {group.name}" for group in affected[:_MOST_VENDORS]]
    if len(affected) > _MOST_VENDORS:
        phrases.append("and more elsewhere")
    return f"Problems: {', '.join(phrases)}."
