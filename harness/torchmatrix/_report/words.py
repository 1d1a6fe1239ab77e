"""The phrases about columns, causes and baselines that the forms of the report share."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from torchmatrix._base.text import plural
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._results.analysis import tracebacks
from torchmatrix._results.analysis.audit import passes_with_a_suspect
from torchmatrix._results.analysis.baseline import ChangeKind, Changes, NotCompared
from torchmatrix._results.analysis.causes import Cause, Place
from torchmatrix._results.analysis.matrix import Matrix
from torchmatrix._results.model import Column

_LONGEST_LIST_OF_COLUMNS = 70  # in characters
_MOST_REASONS = 5  # of one column
NOTHING_RAN = (
    "No column ran. `torchmatrix run cpu` needs no GPU, `--on-missing check` checks the kernels for GPUs that are "
    "absent, `--device cpu` tries a vendor's stack without one, and `torchmatrix doctor` says what is missing."
)


class Reason(NamedTuple):
    """Why a column is not complete: a sentence, and the output that it introduces."""

    sentence: str
    output: str
    error: str  # the output's line that states the error, if one does


class Span(NamedTuple):
    text: str
    is_code: bool


def spans(sentence: str) -> list[Span]:
    """Split a sentence at its pairs of backticks."""
    parts = re.split(r"`([^`\n]+)`", sentence)
    return [Span(text, is_code=number % 2 == 1) for number, text in enumerate(parts)]


def reasons(column: Column) -> list[Reason]:
    split_reasons = []
    for text in column.reasons:
        sentence, _, output = text.partition("\n")
        split_reasons.append(Reason(sentence, output, tracebacks.error_line(output)))
    return split_reasons


def shared_reasons(columns: Sequence[Column]) -> dict[Reason, list[str]]:
    """Return each reason once, with the ids of the columns that have it."""
    column_ids: dict[Reason, list[str]] = {}
    for column in columns:
        for reason in reasons(column)[:_MOST_REASONS]:
            column_ids.setdefault(reason, []).append(column.id)
    return column_ids


def status(column: Column) -> str:
    if column.stale:
        return f"stale ({column.status})"
    return column.status


def counts(column: Column) -> str:
    """Return a phrase such as "2 failed, 1 known, 40 passed"."""
    parts = []
    for outcome, count in column.counts.items():
        if outcome is Outcome.XFAILED:
            parts.append(f"{count:,} {outcome.label}")
        else:
            parts.append(f"{count:,} {outcome}")
    return ", ".join(parts)


def torch_version(column: Column) -> str:
    return str(column.facts.get("torch", ""))


def device(column: Column) -> str:
    """Name a column's GPUs, with the number of each kind, or else its device."""
    if column.target:
        return f"as {column.target.card or column.target.arch}"
    parts = []
    for name, count in Counter(_gpu_names(column)).items():
        if count == 1:
            parts.append(name)
        else:
            parts.append(f"{count} x {name}")
    return ", ".join(parts) or str(column.facts.get("device", ""))


def environment(columns: Sequence[Column]) -> str:
    """Name the releases and devices of those columns that ran, such as "torch 2.15.0 · as NVIDIA A10"."""
    ran = [column for column in columns if column.results]
    parts = []
    if versions := _distinct(map(torch_version, ran)):
        parts.append(f"torch {', '.join(versions)}")
    parts.extend(name for name in _distinct(map(device, ran)) if name != "cpu")
    return " · ".join(parts)


def _distinct(texts: Iterable[str]) -> list[str]:
    return [text for text in dict.fromkeys(texts) if text]


def start_time(columns: Sequence[Column]) -> str:
    """Say when the newest column started, or nothing if none says so."""
    try:
        started = datetime.fromisoformat(max((column.started for column in columns), default=""))
        return f"{started.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    except (ValueError, OverflowError):
        return ""


def skip_reasons(column: Column) -> list[tuple[str, int]]:
    """Count a column's skipped tests by the first line of their reason, the commonest first."""
    skipped = [result for result in column.results.values() if result.outcome is Outcome.SKIPPED]
    return Counter(result.message.partition("\n")[0] for result in skipped).most_common()


def _gpu_names(column: Column) -> list[str]:
    gpus = column.facts.get("gpus")
    if not isinstance(gpus, list):  # the facts come from a file, and may hold anything
        return []
    return [str(gpu.get("name")) for gpu in gpus if isinstance(gpu, dict)]


def device_use(column: Column) -> str:
    use = column.device_use
    if use is None:
        return ""
    return f"{use.tests_that_used_it:,} of {use.tests_that_ran:,}"


def summary(columns: Sequence[Column]) -> list[list[str]]:
    """Return a table with a heading, and a line for each column. Leave out what no column has."""
    parts = {
        "status": status,
        "results": counts,
        "torch": torch_version,
        "device": device,
        "used the GPU": device_use,
    }
    heading = ["column"]
    lines = [[column.id] for column in columns]
    for title, describe in parts.items():
        texts = [describe(column) for column in columns]
        if any(texts):
            heading.append(title)
            for line, text in zip(lines, texts, strict=True):
                line.append(text)
    return [heading, *lines]


def reach(matrix: Matrix, cells: Sequence[Place]) -> str:
    """Return a phrase such as "3 tests on cuda, rocm"."""
    tests = plural(len({cell.row for cell in cells}), "test")
    column_numbers = sorted({cell.column for cell in cells})
    column_ids = ", ".join(matrix.columns[number].id for number in column_numbers)
    if len(column_numbers) > 1 and len(column_ids) > _LONGEST_LIST_OF_COLUMNS:
        return f"{tests} on {len(column_numbers)} columns"
    return f"{tests} on {column_ids}"


def novelty(cause: Cause) -> str:
    """Return "new", or a phrase such as "2 new failures" for an old problem that has grown, or nothing."""
    if cause.is_new:
        return "new"
    if cause.new_failures:
        return plural(cause.new_failures, "new failure")
    return ""


def cause_title(matrix: Matrix, cause: Cause) -> str:
    """Return a phrase such as "3 tests on rocm (new)"."""
    if words := novelty(cause):
        return f"{reach(matrix, cause.cells)} ({words})"
    return reach(matrix, cause.cells)


def cell_label(cell: Result) -> str:
    if passes_with_a_suspect(cell):
        return f"{cell.outcome.label} (suspect)"
    return cell.outcome.label


def compared_columns(changes: Changes) -> str:
    text = changes.column
    if changes.baseline != changes.column:
        text += f" against {changes.baseline}"
    if changes.caution:
        text += f" ({changes.caution})"
    return text


def change_count(kind: ChangeKind, count: int) -> str:
    if kind is ChangeKind.NEW_FAILURE:
        return plural(count, kind.label)
    return f"{count:,} {kind.label}"


def change_summary(changes: Changes) -> str:
    parts = [change_count(kind, len(tests)) for kind, tests in changes.tests.items() if tests]
    if changes.packages:
        parts.append(f"{plural(len(changes.packages), 'package')} changed")
    return f"{compared_columns(changes)}: {', '.join(parts) or 'no change'}"


def change_lines(changes: Changes, most_of_a_kind: int) -> Iterator[str]:
    for kind, tests in changes.tests.items():
        for test in tests[:most_of_a_kind]:
            yield f"{kind.label}: {test}"
        if len(tests) > most_of_a_kind:
            yield f"{kind.label}: and {len(tests) - most_of_a_kind:,} more"
    yield from package_lines(changes)[:most_of_a_kind]


def package_lines(changes: Changes) -> list[str]:
    lines = []
    for name, change in changes.packages.items():
        lines.append(f"{name}: {change.before or 'absent'} -> {change.now or 'absent'}")
    return lines


def not_compared(entry: NotCompared) -> str:
    return f"{entry.column} was not compared: {entry.reason}."
