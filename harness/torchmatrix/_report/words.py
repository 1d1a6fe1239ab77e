"""The phrases that the forms of the report share."""

from collections import Counter
from collections.abc import Iterator, Sequence

from torchmatrix._base.errors import Exit
from torchmatrix._base.text import plural
from torchmatrix._protocol.outcome import RED, Outcome
from torchmatrix._results.analysis import rerun
from torchmatrix._results.analysis.baseline import Changes
from torchmatrix._results.analysis.causes import Cause
from torchmatrix._results.analysis.matrix import Matrix
from torchmatrix._results.model import Column, Status, current_columns, exit_status

_LONGEST_LIST_OF_TESTS = 2000  # in characters
NOTHING_RAN = (
    "No column ran. `torchmatrix run cpu` needs no GPU, `--device cpu` tries a vendor's stack without one, "
    "and `torchmatrix doctor` says what is missing."
)


def headline(columns: Sequence[Column]) -> str:
    current = current_columns(columns)
    total = plural(len(current), "column")
    run_status = exit_status(columns)
    if run_status is Exit.TESTS_FAILED:
        red_columns = [column for column in current if column.count(RED)]
        failures = sum(column.count(RED) for column in red_columns)
        return f"Failed: {plural(failures, 'failure')} in {len(red_columns)} of {total}"
    passed = [column for column in current if column.status in (Status.PASSED, Status.FITS)]
    if run_status is Exit.OK:
        return f"Passed: {len(passed)} of {total} passed"
    return f"Incomplete: {len(passed)} of {total} passed"


def matrix_headline(matrix: Matrix) -> str:
    if matrix.misses_coverage_threshold and exit_status(matrix.columns) is not Exit.TESTS_FAILED:
        return "Failed: the coverage threshold is not reached"
    return headline(matrix.columns)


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
    parts = []
    for name, count in Counter(_gpu_names(column)).items():
        if count == 1:
            parts.append(name)
        else:
            parts.append(f"{count} x {name}")
    return ", ".join(parts) or str(column.facts.get("device", ""))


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


def reach(matrix: Matrix, cause: Cause) -> str:
    """Return a phrase such as "3 tests on cuda, rocm"."""
    column_ids = [matrix.columns[number].id for number in cause.columns]
    return f"{plural(len(cause.rows), 'test')} on {', '.join(column_ids)}"


def rerun_command(matrix: Matrix, cause: Cause) -> str:
    """Return one command for all of a cause's tests, in the column that has most of them, or an empty string."""
    ((number, _),) = Counter(cell.column for cell in cause.cells).most_common(1)
    column = matrix.columns[number]
    rows = [matrix.rows[row] for row in cause.rows]
    tests = [row.real_id(number) for row in rows if row.cells[number] is not None]
    if sum(map(len, tests)) > _LONGEST_LIST_OF_TESTS:
        return rerun.failed_command(column, for_all_columns=False)
    return rerun.command(column, *tests)


def debug_command(matrix: Matrix, cause: Cause) -> str:
    first = cause.cells[0]
    return rerun.debug_command(matrix.columns[first.column], matrix.rows[first.row].real_id(first.column))


def failed_command(matrix: Matrix) -> str:
    """Return the command that updates the red cells after a fix, if all of them came from one results folder."""
    red_columns = [column for column in current_columns(matrix.columns) if column.count(RED)]
    commands = {rerun.failed_command(column, for_all_columns=True) for column in red_columns}
    if len(commands) != 1:
        return ""
    return commands.pop()


def change_summary(changes: Changes) -> str:
    parts = []
    for kind, tests in changes.tests.items():
        if tests:
            parts.append(f"{kind.label}: {len(tests):,}")
    if changes.packages:
        parts.append(f"packages changed: {len(changes.packages)}")
    subject = changes.column
    if changes.baseline != changes.column:
        subject += f" against {changes.baseline}"
    return f"{subject}: {'; '.join(parts) or 'no change'}"


def change_lines(changes: Changes, most_of_a_kind: int) -> Iterator[str]:
    for kind, tests in changes.tests.items():
        for test in tests[:most_of_a_kind]:
            yield f"{kind.label}: {test}"
    for name, change in list(changes.packages.items())[:most_of_a_kind]:
        yield f"{name}: {change.before or 'absent'} -> {change.now or 'absent'}"
