"""Tests by columns, with a verdict for each failing row and the causes behind them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from torchmatrix._base.errors import Exit
from torchmatrix._protocol.outcome import GREEN, RED, Outcome
from torchmatrix._results.analysis import baseline, causes, coverage, notes, verdicts
from torchmatrix._results.analysis.baseline import Changes
from torchmatrix._results.analysis.causes import FAILING, Cause
from torchmatrix._results.analysis.coverage import CombinedCoverage
from torchmatrix._results.analysis.rows import Rank, Row, line_up
from torchmatrix._results.analysis.verdicts import Traits, Verdict
from torchmatrix._results.model import Column, exit_status


@dataclass
class Matrix:
    columns: Sequence[Column]
    counted_columns: list[int]  # the numbers of those that have results and are not stale
    rows: list[Row]  # by rank
    causes: list[Cause]
    notes: list[str]
    changes: list[Changes] | None = None  # None if there is no baseline
    coverage: CombinedCoverage | None = None

    @property
    def misses_coverage_threshold(self) -> bool:
        return self.coverage is not None and self.coverage.misses_threshold

    @property
    def exit_status(self) -> Exit:
        if self.misses_coverage_threshold:
            return Exit.TESTS_FAILED
        return exit_status(self.columns)

    @property
    def notable_rows(self) -> list[Row]:
        """Return the first rows: those with more in them than passes and skips."""
        return [row for row in self.rows if row.rank < Rank.UNEVEN]


def build(
    columns: Sequence[Column], earlier: Sequence[Column] | None = None, coverage_threshold: float | None = None
) -> Matrix:
    """Line the columns up and analyse them. `earlier` holds the columns of the baseline."""
    counted = [number for number, column in enumerate(columns) if column.results and not column.stale]
    rows = line_up(columns)
    _assess(rows, columns, counted)
    rows.sort(key=lambda row: row.rank)
    matrix = Matrix(columns, counted, rows, causes.find(columns, rows, counted), notes.collect(columns, rows, counted))
    if earlier is not None:
        matrix.changes = baseline.compare(columns, earlier)
    matrix.coverage = coverage.combine(columns, coverage_threshold)
    return matrix


def _assess(rows: Sequence[Row], columns: Sequence[Column], counted: Sequence[int]) -> None:
    """Give each row its rank and verdict. They follow from its outcomes, which thousands of rows share."""
    traits = [verdicts.traits_of(columns[number]) for number in counted]
    rows_by_outcomes = defaultdict(list)
    for row in rows:
        outcomes = tuple(map(row.outcome, counted))
        rows_by_outcomes[outcomes].append(row)
    for outcomes, like_rows in rows_by_outcomes.items():
        rank = _rank(set(outcomes))
        verdict = _verdict(outcomes, traits)
        for row in like_rows:
            row.rank = rank
            row.verdict = verdict


def _rank(outcomes: set[Outcome | None]) -> Rank:
    if outcomes & RED and outcomes & GREEN:
        return Rank.RED_SOMEWHERE
    if outcomes & RED:
        return Rank.RED_EVERYWHERE
    if Outcome.MISSING in outcomes:
        return Rank.MISSING
    if Outcome.FLAKY in outcomes or Outcome.XPASSED in outcomes:
        return Rank.POINTED_OUT
    if Outcome.XFAILED in outcomes:
        return Rank.KNOWN
    if len(outcomes) > 1:
        return Rank.UNEVEN
    return Rank.AGREED


def _verdict(outcomes: Sequence[Outcome | None], columns: Sequence[Traits]) -> Verdict | None:
    """Return a row's verdict. A flaky cell counts as a pass, so it never hides another column's failure."""
    failing = []
    passing = []
    for outcome, traits in zip(outcomes, columns, strict=True):
        if outcome in FAILING:
            failing.append(traits)
        elif outcome in GREEN:
            passing.append(traits)
    if failing:
        return verdicts.for_failure(failing, passing)
    if Outcome.FLAKY in outcomes:
        return verdicts.FLAKY
    return None
