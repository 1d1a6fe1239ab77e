"""Points out what a reader of the matrix might overlook."""

from collections import Counter
from collections.abc import Iterator, Sequence

from torchmatrix._base.text import plural
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._results.analysis.dependency_notes import differing_dependencies
from torchmatrix._results.analysis.rows import Row
from torchmatrix._results.model import Column, current_columns

# In such a cell the note is the known failure's reason. In any other it says how the test came to run.
KNOWN_FAILURE_OUTCOMES = frozenset({Outcome.XFAILED, Outcome.XPASSED})
_FEWEST_SUSPECT_SKIPS = 3


def collect(columns: Sequence[Column], rows: Sequence[Row], counted_columns: Sequence[int]) -> list[str]:
    notes = []
    if stale_ids := [column.id for column in columns if column.stale]:
        notes.append(f"Left from other source or other tests, so stale and not counted: {', '.join(stale_ids)}.")
    for number, column in enumerate(columns):
        if column.stale:
            continue
        notes.extend(_about_one_column(column))
        others = _like_columns(number, columns, counted_columns)
        if _skips_far_more(column, [columns[other] for other in others]):
            count = _count_skips_that_others_run(rows, number, others)
            if count >= _FEWEST_SUSPECT_SKIPS:
                tests = plural(count, "test")
                notes.append(f"{column.id} skips far more than its neighbours: {tests} that another column runs.")
    sources = {column.source for column in current_columns(columns) if column.source}
    if len(sources) > 1:
        notes.append("These columns ran different source, which may explain differences between them.")
    notes.extend(differing_dependencies(current_columns(columns)))
    return notes


def _like_columns(number: int, columns: Sequence[Column], counted_columns: Sequence[int]) -> list[int]:
    """List the other columns of the same sort. A target skips each test that launches no kernel, unlike a real GPU."""
    is_target = bool(columns[number].target)
    return [other for other in counted_columns if other != number and bool(columns[other].target) == is_target]


def _about_one_column(column: Column) -> Iterator[str]:
    for note in column.notes:
        yield f"{column.id}: {note}"
    if flaky := column.count({Outcome.FLAKY}):
        yield f"{column.id}: {plural(flaky, 'test')} passed only on a retry."
    if fixed := column.count({Outcome.XPASSED}):
        yield f"{column.id}: {plural(fixed, 'known failure')} passed. Narrow or remove the entry."
    for note, count in _count_cell_notes(column).most_common():
        yield f"{column.id}, {plural(count, 'test')}: {note}"


def _count_cell_notes(column: Column) -> Counter[str]:
    counts: Counter[str] = Counter()
    for result in column.results.values():
        if result.note and result.outcome not in KNOWN_FAILURE_OUTCOMES:
            counts[result.note] += 1
    return counts


def _skips_far_more(column: Column, others: Sequence[Column]) -> bool:
    """Tell whether a column's share of skips is twice the lowest of the others, and 20 points more."""
    if not column.results or not others:
        return False
    lowest = min(map(_share_of_skips, others))
    return _share_of_skips(column) >= max(2 * lowest, lowest + 0.2)


def _share_of_skips(column: Column) -> float:
    return column.count({Outcome.SKIPPED}) / len(column.results)


def _count_skips_that_others_run(rows: Sequence[Row], column: int, others: Sequence[int]) -> int:
    count = 0
    for row in rows:
        if row.outcome(column) is not Outcome.SKIPPED:
            continue
        if any(row.outcome(other) not in (None, Outcome.SKIPPED) for other in others):
            count += 1
    return count
