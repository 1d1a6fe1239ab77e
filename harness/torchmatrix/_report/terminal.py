"""The summary at the end of a command. It fits a screen, and leaves the rest to the page."""

import os
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from torchmatrix._base.text import first_line, plural
from torchmatrix._protocol.outcome import GREEN, RED
from torchmatrix._protocol.text import printable
from torchmatrix._report import words
from torchmatrix._results.analysis import rerun
from torchmatrix._results.analysis.matrix import UNEVEN, Matrix

_ROWS, _CAUSES, _NOTES, _REASON_LINES = 8, 3, 5, 12
_PLAIN_WIDTH, _ID_WIDTH = 160, 100
_STATUS_STYLES = {"passed": "green", "failed": "bold red", "incomplete": "bold yellow"}


def console(*, stderr: bool = False) -> Console:
    """Markup is off: what is printed is mostly other people's text."""
    found = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not found.is_terminal and "COLUMNS" not in os.environ:
        found.width = _PLAIN_WIDTH
    return found


def say(screen: Console, text: str, style: str = "") -> None:
    """Never wrapped, so that paths and commands can be copied."""
    screen.print(Text(printable(text), style), soft_wrap=True)


def table(rows: list[list[str]] | list[list[Text]]) -> Table:
    found = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=False, padding=(0, 1, 0, 0))
    for title in rows[0]:
        found.add_column(Text(printable(str(title))), overflow="fold")
    for row in rows[1:]:
        found.add_row(
            *(cell if isinstance(cell, Text) else Text(printable(cell), _STATUS_STYLES.get(cell, "")) for cell in row)
        )
    return found


def _cell(outcome: str) -> Text:
    style = (
        "bold red"
        if outcome in RED
        else "green"
        if outcome == "passed"
        else "yellow"
        if outcome in GREEN | {"missing"}
        else "dim"
    )
    return Text(words.LABELS.get(outcome, "-"), style)


def _sample(matrix: Matrix, notable: int) -> list[int]:
    """One row of each cause before a second row of any."""
    chosen = dict.fromkeys([*(cause.cells[0][0] for cause in matrix.causes), *range(min(notable, _ROWS))])
    return sorted(sorted(chosen, key=matrix.ranks.__getitem__)[:_ROWS])


def _print_rows(screen: Console, matrix: Matrix) -> None:
    notable = sum(rank < UNEVEN for rank in matrix.ranks)
    if not notable:
        return
    shown = [index for index, column in enumerate(matrix.columns) if column.results and not column.stale]
    rows = [[Text("test"), *(Text(matrix.columns[index].id) for index in shown), Text("verdict" * (len(shown) > 1))]]
    for number in _sample(matrix, notable):
        row, verdict = matrix.rows[number], matrix.verdicts.get(number)
        cells = [_cell(cell.outcome if (cell := row.cells[index]) else "") for index in shown]
        rows.append(
            [
                Text(printable(first_line(row.id, _ID_WIDTH))),
                *cells,
                Text(printable(verdict.text) if verdict and len(shown) > 1 else ""),
            ]
        )
    screen.print()
    screen.print(table(rows))
    if notable > _ROWS:
        say(screen, f"and {plural(notable - _ROWS, 'more row')}", "dim")


def _print_causes(screen: Console, matrix: Matrix) -> None:
    unknown = [cause for cause in matrix.causes if not cause.known]
    for cause in unknown[:_CAUSES]:
        row, column = cause.cells[0]
        screen.print()
        say(screen, f"{words.reach(matrix, cause)}: {cause.message}", "red")
        verdict = matrix.verdicts[row]
        command = rerun.command(matrix.columns[column], matrix.rows[row].real_id(column))
        for label, text in (("", cause.advice), ("rerun: ", command), ("to settle it: ", verdict.next_run)):
            if text:
                say(screen, f"  {label}{text}")
    if len(unknown) > _CAUSES:
        say(screen, f"and {plural(len(unknown) - _CAUSES, 'more cause')}", "dim")


def show(matrix: Matrix, page: Path) -> None:
    screen = console()
    screen.print()
    screen.print(table(words.summary(matrix.columns)))
    for column in matrix.columns:
        for reason in column.reasons[:_NOTES] if not column.stale else ():
            first, *rest = reason.splitlines() or [""]
            say(screen, "\n  ".join([f"{column.id}: {first}", *rest[-_REASON_LINES:]]), "yellow")
    _print_rows(screen, matrix)
    _print_causes(screen, matrix)
    screen.print()
    for changes in matrix.changes or ():
        say(
            screen,
            "\n  ".join([f"Since the baseline, {words.change_summary(changes)}", *words.change_lines(changes, 2)]),
        )
    for note in matrix.notes[:_NOTES]:
        say(screen, note, "dim")
    if all(column.not_run for column in matrix.columns if not column.stale):
        say(screen, words.NOTHING_RAN, "yellow")
    say(screen, f"{words.headline(matrix.columns)}. Report: {page}", "bold")
