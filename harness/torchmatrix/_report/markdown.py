"""Renders report.md, which stays within the 1 MiB of a GitHub step summary."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence

from torchmatrix._protocol.text import printable
from torchmatrix._report import audit_words, commands, coverage_words, headline, kernel_words, words
from torchmatrix._results.analysis.coverage import CombinedCoverage
from torchmatrix._results.analysis.matrix import Matrix
from torchmatrix._results.analysis.rows import Row
from torchmatrix._results.model import Column

_MOST_BYTES = 1000 * 1000
_MOST_ROWS = 500
_MOST_CAUSES = 50
_MOST_CHANGES = 25
_MOST_KERNELS = 50
_MOST_FINDINGS = 10
_LINE_LIMIT = 500
_BLOCK_LIMIT = 4000
_CUT = "\n\nThe rest is in report.html.\n"
_MARKUP = re.compile(
    r"""
    [\\`*\[\]<>|&#!~$@]
    | (?<![^\W_])_ | _(?![^\W_])  # inside a word it makes no emphasis
    | :(?=\S) | (?<=www)\.  # emoji, and addresses that would become links
    | ^[-+=] | (?<=^\d)\.(?!\d)  # lists and headings
    """,
    re.VERBOSE,
)
_ENDS_A_CODE_SPAN_OR_CELL = re.compile(r"[`|\n<]")
_PLAIN_URL = re.compile(r"https?://[\w./#?=&%-]+")


def render(matrix: Matrix) -> str:
    lines: list[str] = []
    size = 0
    for line in _lines(matrix):
        size += len(line.encode()) + 1
        if size > _MOST_BYTES:
            return "\n".join(lines) + _CUT
        lines.append(line)
    return "\n".join(lines) + "\n"


def code_block(text: str) -> str:
    """Fence a text with more backticks than it has in a row."""
    fence = "```"
    while fence in text:
        fence += "`"
    return f"\n{fence}\n{printable(text)}\n{fence}\n"


def _lines(matrix: Matrix) -> Iterator[str]:
    yield f"# {headline.of_matrix(matrix)}\n"
    if problems := headline.problems(matrix):
        yield f"{_text(problems)}\n"
    yield from _summary(matrix.columns)
    for note in matrix.notes:
        yield f"\n{_prose(note)}"
    if matrix.coverage is not None:
        yield from _coverage(matrix.coverage)
    if matrix.changes is not None:
        yield from _changes(matrix)
    if matrix.causes:
        yield from _causes(matrix)
    yield from _targets(matrix)
    yield from _audits(matrix)
    yield from _differences(matrix)
    if rows := matrix.notable_rows:
        yield from _tests(matrix.columns, rows)


def _summary(columns: Sequence[Column]) -> Iterator[str]:
    heading, *lines = words.summary(columns)
    yield from _table_heading(heading)
    for column_id, *texts in lines:
        yield _table_line([_code(column_id), *map(_text, texts)])
    for reason, column_ids in words.shared_reasons(columns).items():
        paragraph = f"\n{', '.join(map(_code, column_ids))}: {_prose(reason.sentence)}"
        if reason.error:
            paragraph += f" {_code(reason.error)}"
        if reason.output:
            paragraph += code_block(reason.output[-_BLOCK_LIMIT:])
        yield paragraph


def _coverage(coverage: CombinedCoverage) -> Iterator[str]:
    yield f"\n## Coverage\n\n{_text(coverage_words.summary(coverage))}"
    for name, lines in coverage.exclusive_lines.items():
        yield f"\n{_text(coverage_words.exclusive_summary(name, lines))}:\n"
        for place in itertools.islice(coverage_words.places(lines), _MOST_CHANGES):
            yield f"- {_code(place)}"


def _changes(matrix: Matrix) -> Iterator[str]:
    yield "\n## Since the baseline"
    for changes in matrix.changes or ():
        yield f"\n{_text(words.change_summary(changes))}\n"
        for line in words.change_lines(changes, _MOST_CHANGES):
            yield f"- {_code(line)}"
    for entry in matrix.not_compared:
        yield f"\n{_prose(words.not_compared(entry))}"


def _causes(matrix: Matrix) -> Iterator[str]:
    yield "\n## Problems"
    for cause in matrix.causes[:_MOST_CAUSES]:
        title = _text(words.cause_title(matrix, cause))
        if cause.known:
            title = f"Known: {title}"
        paragraph = f"\n**{title}**: {_code(cause.message)}"
        if cause.place:
            paragraph += f" at {_code(cause.place)}"
        if _PLAIN_URL.fullmatch(cause.link):
            paragraph += f" <{cause.link}>"
        yield paragraph
        if cause.advice:
            yield f"\n{_prose(cause.advice)}"
        command = commands.to_rerun(matrix, cause)
        if command and not cause.known:
            yield code_block(f"{command}\n{commands.to_debug(matrix, cause)}".strip())
    if len(matrix.causes) > _MOST_CAUSES:
        yield _CUT


def _targets(matrix: Matrix) -> Iterator[str]:
    columns = kernel_words.target_columns(matrix)
    if not columns:
        return
    yield f"\n## Absent GPUs\n\n{kernel_words.LIMITS}\n"
    for column in columns:
        yield f"- {_code(column.id)}: {_text(kernel_words.checks(column))}"
    if matrix.kernels is None:
        return
    yield f"\n{kernel_words.table_summary(matrix.kernels)}. Sizes are of shared memory.\n"
    column_ids = [_code(column.id) for column in matrix.kernels.columns]
    yield from _table_heading(["kernel", *column_ids])
    for row in matrix.kernels.rows[:_MOST_KERNELS]:
        summaries = map(kernel_words.cell_summary, row.cells)
        yield _table_line([_code(row.name), *map(_text, summaries)])
    if len(matrix.kernels.rows) > _MOST_KERNELS:
        yield _CUT


def _audits(matrix: Matrix) -> Iterator[str]:
    groups = audit_words.suspect_groups(matrix)
    if matrix.audits or groups:
        yield "\n## Audit"
    for group in groups[:_MOST_CAUSES]:
        yield f"\n**Suspect** {_code(audit_words.suspect_summary(group.suspect))}\n"
        for line in audit_words.group_lines(matrix, group):
            yield f"- {_prose(line)}"
    if len(groups) > _MOST_CAUSES:
        yield _CUT
    for number, summary in matrix.audits.items():
        yield f"\n{_code(matrix.columns[number].id)}: {audit_words.summary(summary)}\n"
        for phrase in audit_words.unchecked_by_reason(summary.unchecked)[:_MOST_FINDINGS]:
            yield f"- not checked: {_text(phrase)}"


def _differences(matrix: Matrix) -> Iterator[str]:
    for kind, differences in audit_words.by_kind(matrix.differences).items():
        yield f"\n## {audit_words.kind_summary(kind, differences)}\n"
        for difference in differences[:_MOST_FINDINGS]:
            yield f"- {_code(matrix.rows[difference.row].id)}: {_text(difference.text)}"


def _tests(columns: Sequence[Column], rows: Sequence[Row]) -> Iterator[str]:
    yield "\n## Tests that are not green everywhere\n"
    column_ids = [_code(column.id) for column in columns]
    yield from _table_heading(["test", *column_ids, "verdict"])
    for row in rows[:_MOST_ROWS]:
        labels = []
        for column, cell in zip(columns, row.cells, strict=True):
            if not column.results:
                labels.append("not run")
            elif cell is None:
                labels.append("")
            else:
                labels.append(words.cell_label(cell))
        yield _table_line([_code(row.id), *labels, _verdict(row)])
    if len(rows) > _MOST_ROWS:
        yield _CUT


def _verdict(row: Row) -> str:
    if row.verdict is None:
        return ""
    text = _text(row.verdict.text)
    if row.verdict.next_run:
        text += f". To settle it: {_code(row.verdict.next_run)}"
    return text


def _table_heading(titles: Sequence[str]) -> Iterator[str]:
    yield _table_line(titles)
    yield "|---" * len(titles) + "|"


def _table_line(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _text(text: str) -> str:
    """Escape a text, so that in a paragraph or a table it makes no tag, link, mention, emphasis or line break."""
    line = " ".join(printable(text[:_LINE_LIMIT]).split())
    return _MARKUP.sub(_entity, line)


def _prose(text: str) -> str:
    """Escape one of our sentences, and keep what it has in backticks as code."""
    parts = []
    for span in words.spans(text):
        if span.is_code:
            parts.append(_code(span.text))
        else:
            parts.append(_MARKUP.sub(_entity, re.sub(r"\s+", " ", printable(span.text[:_LINE_LIMIT]))))
    return "".join(parts).strip()


def _entity(match: re.Match[str]) -> str:
    return f"&#{ord(match[0])};"


def _code(text: str) -> str:
    """Format a text as code. Use backticks where that is safe, so that ids can be searched for in the file."""
    line = printable(text[:_LINE_LIMIT])
    if _ENDS_A_CODE_SPAN_OR_CELL.search(line) or not line.strip():
        return f"<code>{_text(text)}</code>"
    return f"`{line}`"
