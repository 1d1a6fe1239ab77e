"""report.md, which stays within the 1 MiB of a GitHub step summary."""

import re
from collections.abc import Iterable, Iterator

from torchmatrix._protocol.text import printable
from torchmatrix._report import words
from torchmatrix._results.analysis import rerun
from torchmatrix._results.analysis.matrix import UNEVEN, Matrix

_BUDGET = 1000 * 1000
_ROWS, _CAUSES, _CHANGES, _CELL_LIMIT = 500, 50, 25, 500
_CUT = "\n\nThe rest is in report.html.\n"


def _text(text: str) -> str:
    """Inert in a paragraph and in a table: no tag, link, mention, emphasis or line break."""
    line = " ".join(printable(text[:_CELL_LIMIT]).split())
    return re.sub(
        r"[\\`*_\[\]<>|&#!~$@]|:(?=\S)|(?<=www)\.|^[-+=]|(?<=^\d)\.", lambda match: f"&#{ord(match[0])};", line
    )


def _code(text: str, limit: int = _CELL_LIMIT) -> str:
    """Ids stay readable and searchable in the file, unless they hold what could end a code span or a cell."""
    line = printable(text[:limit])
    return f"<code>{_text(text)}</code>" if re.search(r"[`|\n<]", line) or not line.strip() else f"`{line}`"


def code_block(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"\n{fence}\n{printable(text)}\n{fence}\n"


def _table(rows: Iterable[list[str]]) -> Iterator[str]:
    for number, row in enumerate(rows):
        yield f"| {' | '.join(row)} |"
        if number == 0:
            yield "|---" * len(row) + "|"


def _causes(matrix: Matrix) -> Iterator[str]:
    yield "\n## Causes"
    for cause in matrix.causes[:_CAUSES]:
        link = f" <{cause.link}>" if re.fullmatch(r"https?://[\w./#?=&%-]+", cause.link) else ""
        yield f"\n**{'Known: ' * cause.known}{_text(words.reach(matrix, cause))}**: {_code(cause.message)}{link}"
        row, column = cause.cells[0]
        if cause.advice:
            yield f"\n{cause.advice}"
        if not cause.known and (command := rerun.command(matrix.columns[column], matrix.rows[row].real_id(column))):
            yield code_block(command[:4000])
    if len(matrix.causes) > _CAUSES:
        yield _CUT


def _rows(matrix: Matrix, count: int) -> Iterator[list[str]]:
    yield ["test", *(_code(column.id) for column in matrix.columns), "verdict"]
    for number, row in enumerate(matrix.rows[:count]):
        verdict = matrix.verdicts.get(number)
        settle = f". To settle it: {_code(verdict.next_run)}" if verdict and verdict.next_run else ""
        cells = [words.LABELS[cell.outcome] if cell else "" for cell in row.cells]
        yield [_code(row.id), *cells, _text(verdict.text) + settle if verdict else ""]


def _lines(matrix: Matrix) -> Iterator[str]:
    yield f"# {words.headline(matrix.columns)}\n"
    heading, *summary = words.summary(matrix.columns)
    yield from _table([heading, *([_code(row[0]), *map(_text, row[1:])] for row in summary)])
    for column in matrix.columns:
        for reason in column.reasons:
            first, _, rest = reason.partition("\n")
            yield f"\n{_code(column.id)}: {_text(first)}" + (code_block(rest[:4000]) if rest else "")
    yield from (f"\n{_text(note)}" for note in matrix.notes)
    if matrix.changes:
        yield "\n## Since the baseline"
        for changes in matrix.changes:
            yield f"\n{_text(words.change_summary(changes))}\n"
            yield from (f"- {_code(line)}" for line in words.change_lines(changes, _CHANGES))
    if matrix.causes:
        yield from _causes(matrix)
    if notable := sum(rank < UNEVEN for rank in matrix.ranks):
        yield "\n## Tests that are not green everywhere\n"
        yield from _table(_rows(matrix, min(notable, _ROWS)))
        if notable > _ROWS:
            yield _CUT


def render(matrix: Matrix) -> str:
    kept: list[str] = []
    size = 0
    for line in _lines(matrix):
        size += len(line.encode()) + 1
        if size > _BUDGET:
            return "\n".join(kept) + _CUT
        kept.append(line)
    return "\n".join(kept) + "\n"
