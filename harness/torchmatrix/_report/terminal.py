"""Prints the summary at the end of a command. It fits a screen, and leaves the rest to the page."""

import os
from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from torchmatrix._base.text import first_line, plural
from torchmatrix._protocol.outcome import Colour, Outcome
from torchmatrix._protocol.text import printable
from torchmatrix._report import coverage_words, words
from torchmatrix._results.analysis.coverage import CombinedCoverage
from torchmatrix._results.analysis.matrix import Matrix
from torchmatrix._results.analysis.rows import Row
from torchmatrix._results.model import Column, Status, current_columns

_MOST_ROWS = 8
_MOST_CAUSES = 3
_MOST_NOTES = 5
_MOST_REASONS = 5
_MOST_REASON_LINES = 12
_MOST_CHANGES = 2
_PLACES_WIDTH = 120
_WIDTH_WITHOUT_A_TERMINAL = 160
_ID_WIDTH = 100
_STATUS_STYLES: dict[str, str] = {Status.PASSED: "green", Status.FAILED: "bold red", Status.INCOMPLETE: "bold yellow"}
_COLOUR_STYLES = {Colour.GREEN: "green", Colour.NEUTRAL: "dim", Colour.INCOMPLETE: "yellow", Colour.RED: "bold red"}


def console(*, stderr: bool = False) -> Console:
    """Return a console with markup off, because what is printed is mostly other people's text."""
    screen = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not screen.is_terminal and "COLUMNS" not in os.environ:
        screen.width = _WIDTH_WITHOUT_A_TERMINAL
    return screen


def say(screen: Console, text: str, style: str = "") -> None:
    """Print a text without wrapping it, so that paths and commands can be copied."""
    screen.print(Text(printable(text), style), soft_wrap=True)


def table(lines: Sequence[Sequence[str | Text]]) -> Table:
    """Make a table whose first line is the heading. A cell that is a column's status gets its colour."""
    heading, *body = lines
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=False, padding=(0, 1, 0, 0))
    for title in heading:
        grid.add_column(Text(printable(str(title))), overflow="fold")
    for line in body:
        grid.add_row(*map(_styled, line))
    return grid


def show(matrix: Matrix, page: Path) -> None:
    screen = console()
    current = current_columns(matrix.columns)
    screen.print()
    screen.print(table(words.summary(matrix.columns)))
    for column in current:
        _print_reasons(screen, column)
    _print_rows(screen, matrix)
    _print_causes(screen, matrix)
    screen.print()
    for changes in matrix.changes or ():
        say(screen, f"Since the baseline, {words.change_summary(changes)}")
        for line in words.change_lines(changes, _MOST_CHANGES):
            say(screen, f"  {line}")
    if matrix.coverage is not None:
        _print_coverage(screen, matrix.coverage)
    for note in matrix.notes[:_MOST_NOTES]:
        say(screen, note, "dim")
    if len(matrix.notes) > _MOST_NOTES:
        say(screen, f"and {plural(len(matrix.notes) - _MOST_NOTES, 'more note')}", "dim")
    if command := words.failed_command(matrix):
        say(screen, f"After a fix: {command}")
    if all(column.not_run for column in current):
        say(screen, words.NOTHING_RAN, "yellow")
    say(screen, f"{words.matrix_headline(matrix)}. Report: {page}", "bold")


def _styled(cell: str | Text) -> Text:
    if isinstance(cell, Text):
        return cell
    return Text(printable(cell), _STATUS_STYLES.get(cell, ""))


def _print_reasons(screen: Console, column: Column) -> None:
    for reason in column.reasons[:_MOST_REASONS]:
        first, _, rest = reason.partition("\n")
        say(screen, f"{column.id}: {first}", "yellow")
        for line in rest.splitlines()[-_MOST_REASON_LINES:]:
            say(screen, f"  {line}", "yellow")


def _print_rows(screen: Console, matrix: Matrix) -> None:
    notable_count = len(matrix.notable_rows)
    if not notable_count:
        return
    shows_verdicts = len(matrix.counted_columns) > 1
    heading = [Text("test")]
    for number in matrix.counted_columns:
        heading.append(Text(matrix.columns[number].id))
    if shows_verdicts:
        heading.append(Text("verdict"))
    lines = [heading]
    for row in _sample_rows(matrix, notable_count):
        line = [Text(printable(first_line(row.id, _ID_WIDTH)))]
        for number in matrix.counted_columns:
            line.append(_cell(row.outcome(number)))
        if shows_verdicts and row.verdict:
            line.append(Text(printable(row.verdict.text)))
        lines.append(line)
    screen.print()
    screen.print(table(lines))
    if notable_count > _MOST_ROWS:
        say(screen, f"and {plural(notable_count - _MOST_ROWS, 'more row')}", "dim")


def _sample_rows(matrix: Matrix, notable_count: int) -> list[Row]:
    """Choose the rows to print. Within a rank, each cause gets one row before any gets a second."""
    numbers = [cause.cells[0].row for cause in matrix.causes]
    numbers.extend(range(min(notable_count, _MOST_ROWS)))
    numbers = list(dict.fromkeys(numbers))
    numbers.sort(key=lambda number: matrix.rows[number].rank)
    return [matrix.rows[number] for number in sorted(numbers[:_MOST_ROWS])]


def _cell(outcome: Outcome | None) -> Text:
    if outcome is None:
        return Text("-", "dim")
    if outcome in (Outcome.FLAKY, Outcome.XPASSED):  # green, but worth a look
        return Text(outcome.label, "yellow")
    return Text(outcome.label, _COLOUR_STYLES[outcome.colour])


def _print_causes(screen: Console, matrix: Matrix) -> None:
    new_causes = [cause for cause in matrix.causes if not cause.known]
    for cause in new_causes[:_MOST_CAUSES]:
        screen.print()
        say(screen, f"{words.reach(matrix, cause)}: {cause.message}", "red")
        if cause.advice:
            say(screen, f"  {cause.advice}")
        if command := words.rerun_command(matrix, cause):
            say(screen, f"  rerun: {command}")
        if command := words.debug_command(matrix, cause):
            say(screen, f"  debug: {command}")
        verdict = matrix.rows[cause.cells[0].row].verdict
        if verdict and verdict.next_run:
            say(screen, f"  to settle it: {verdict.next_run}")
    if len(new_causes) > _MOST_CAUSES:
        say(screen, f"and {plural(len(new_causes) - _MOST_CAUSES, 'more cause')}", "dim")


def _print_coverage(screen: Console, coverage: CombinedCoverage) -> None:
    style = ""
    if coverage.misses_threshold:
        style = "red"
    say(screen, coverage_words.summary(coverage), style)
    for name, lines in coverage.exclusive_lines.items():
        places = first_line(" ".join(coverage_words.places(lines)), _PLACES_WIDTH)
        say(screen, f"  {coverage_words.exclusive_summary(name, lines)}: {places}")
