"""Tests by columns, with a verdict for each failing row and the causes behind them."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torchmatrix._base.text import plural
from torchmatrix._protocol.outcome import GREEN, RED
from torchmatrix._results.analysis import baseline, causes, verdicts
from torchmatrix._results.analysis.baseline import Changes
from torchmatrix._results.analysis.causes import Cause
from torchmatrix._results.analysis.rows import Row, line_up
from torchmatrix._results.analysis.verdicts import Traits, Verdict
from torchmatrix._results.model import Column

# The order of the rows.
RED_SOMEWHERE, RED_EVERYWHERE, MISSING, POINTED_OUT, KNOWN, UNEVEN, AGREED = range(7)
_FAILING = RED | {"xfailed"}
_FEWEST_SUSPECT_SKIPS = 3


@dataclass
class Matrix:
    columns: Sequence[Column]
    rows: list[Row]
    ranks: list[int]
    verdicts: dict[int, Verdict]  # by row
    causes: list[Cause]
    notes: list[str]
    changes: list[Changes] | None = None


def _rank(outcomes: set[str]) -> int:
    if outcomes & RED:
        return RED_SOMEWHERE if outcomes & GREEN else RED_EVERYWHERE
    if "missing" in outcomes:
        return MISSING
    if outcomes & {"flaky", "xpassed"}:
        return POINTED_OUT
    if "xfailed" in outcomes:
        return KNOWN
    return UNEVEN if len(outcomes) > 1 else AGREED


def build(columns: Sequence[Column], earlier: Sequence[Column] | None = None) -> Matrix:
    traits = [Traits.of(column) for column in columns]
    live = [index for index, column in enumerate(columns) if not column.stale and column.results]

    @functools.cache
    def assess(outcomes: tuple[str, ...]) -> tuple[int, Verdict | None]:
        red = [traits[index] for index, outcome in zip(live, outcomes, strict=True) if outcome in _FAILING]
        green = [traits[index] for index, outcome in zip(live, outcomes, strict=True) if outcome in GREEN]
        flaky = "flaky" in outcomes
        return _rank(set(outcomes)), verdicts.decide(red, green, flaky) if red or flaky else None

    assessed = [
        (*assess(tuple(cell.outcome if (cell := row.cells[index]) else "" for index in live)), row)
        for row in line_up(columns)
    ]
    assessed.sort(key=lambda entry: entry[0])
    rows = [row for _, _, row in assessed]
    found = {number: verdict for number, (_, verdict, _) in enumerate(assessed) if verdict}
    return Matrix(
        columns,
        rows,
        [rank for rank, _, _ in assessed],
        found,
        _causes(rows, list(found), live),
        list(_notes(columns, rows, live)),
        None if earlier is None else baseline.compare(columns, earlier),
    )


def _causes(rows: Sequence[Row], failing: Sequence[int], live: Sequence[int]) -> list[Cause]:
    found: dict[tuple[str, ...], Cause] = {}
    for number in failing:
        for index in live:
            if (cell := rows[number].cells[index]) and cell.outcome in _FAILING:
                key = causes.key(cell)
                if key not in found:
                    found[key] = causes.new_cause(cell)
                found[key].cells.append((number, index))
    return sorted(found.values(), key=lambda cause: (cause.known, -len(cause.cells)))


def _notes(columns: Sequence[Column], rows: Sequence[Row], live: Sequence[int]) -> Iterator[str]:
    shares = {index: columns[index].count({"skipped"}) / len(columns[index].results) for index in live}
    if stale := [column.id for column in columns if column.stale]:
        yield f"Left from other source or other tests, so stale and not counted: {', '.join(stale)}."
    for index, column in enumerate(columns):
        if column.stale:
            continue
        yield from (f"{column.id}: {note}" for note in column.notes)
        if flaky := column.count({"flaky"}):
            yield f"{column.id}: {plural(flaky, 'test')} passed only on a retry."
        if fixed := column.count({"xpassed"}):
            yield f"{column.id}: {plural(fixed, 'known failure')} passed. Narrow or remove the entry."
        least = min((share for other, share in shares.items() if other != index), default=1.0)
        if shares.get(index, 0) >= max(2 * least, least + 0.2):
            skipped = (row.cells for row in rows if (cell := row.cells[index]) and cell.outcome == "skipped")
            count = sum(
                any((cell := cells[other]) and cell.outcome != "skipped" for other in live) for cells in skipped
            )
            if count >= _FEWEST_SUSPECT_SKIPS:
                tests = plural(count, "test")
                yield f"{column.id} skips far more than its neighbours: {tests} that another column runs."
    if len({column.source for column in columns if column.source and not column.stale}) > 1:
        yield "These columns ran different source, which may explain differences between them."
