"""The phrases that the forms of the report share."""

from collections.abc import Iterator, Sequence

from torchmatrix._base.errors import Exit
from torchmatrix._base.text import plural
from torchmatrix._protocol.outcome import RED
from torchmatrix._results.analysis.baseline import KINDS, Changes
from torchmatrix._results.analysis.causes import Cause
from torchmatrix._results.analysis.matrix import Matrix
from torchmatrix._results.model import Column, exit_status

# Each outcome has a word, so that nothing is told by colour alone.
LABELS = {
    "failed": "FAIL",
    "error": "ERROR",
    "crashed": "CRASH",
    "timeout": "TIMEOUT",
    "missing": "MISSING",
    "xfailed": "known",
    "flaky": "flaky",
    "xpassed": "now passes",
    "skipped": "skip",
    "passed": "pass",
}
NOTHING_RAN = (
    "No column ran. `torchmatrix run cpu` needs no GPU, `--device cpu` tries a vendor's stack without one, "
    "and `torchmatrix doctor` says what is missing."
)


def headline(columns: Sequence[Column]) -> str:
    current = [column for column in columns if not column.stale]
    status = exit_status(columns)
    if status == Exit.TESTS_FAILED:
        red = [column for column in current if column.count(RED)]
        return (
            f"Failed: {plural(sum(column.count(RED) for column in red), 'failure')} in {len(red)} of "
            f"{plural(len(current), 'column')}"
        )
    passed = sum(column.status == "passed" for column in current)
    return f"{'Passed' if status == Exit.OK else 'Incomplete'}: {passed} of {plural(len(current), 'column')} passed"


def status(column: Column) -> str:
    return f"stale ({column.status})" if column.stale else column.status


def counts(column: Column) -> str:
    return ", ".join(f"{number:,} {'known' if name == 'xfailed' else name}" for name, number in column.counts.items())


def device(column: Column) -> str:
    gpus = column.facts.get("gpus")
    names = [str(gpu.get("name")) for gpu in gpus if isinstance(gpu, dict)] if isinstance(gpus, list) else []
    if not names:
        return str(column.facts.get("device", ""))
    return ", ".join(f"{names.count(name)} x {name}".removeprefix("1 x ") for name in dict.fromkeys(names))


def device_use(column: Column) -> str:
    return "{:,} of {:,}".format(*column.device_use) if column.device_use else ""


def summary(columns: Sequence[Column]) -> list[list[str]]:
    """A table, with its heading first and without the parts that no column has."""
    table = [["column", "status", "results", "torch", "device", "used the GPU"]]
    table += [[c.id, status(c), counts(c), str(c.facts.get("torch", "")), device(c), device_use(c)] for c in columns]
    kept = [index for index in range(len(table[0])) if any(row[index] for row in table[1:])]
    return [[row[index] for index in kept] for row in table]


def reach(matrix: Matrix, cause: Cause) -> str:
    names = [matrix.columns[index].id for index in sorted({column for _, column in cause.cells})]
    return f"{plural(len({row for row, _ in cause.cells}), 'test')} on {', '.join(names)}"


def change_summary(changes: Changes) -> str:
    parts = [f"{label}: {len(changes.tests[kind]):,}" for kind, label in KINDS.items() if changes.tests[kind]]
    parts += [f"packages changed: {len(changes.packages)}"] if changes.packages else []
    against = "" if changes.baseline == changes.column else f" against {changes.baseline}"
    return f"{changes.column}{against}: {'; '.join(parts) or 'no change'}"


def change_lines(changes: Changes, most: int) -> Iterator[str]:
    for kind, label in KINDS.items():
        yield from (f"{label}: {test}" for test in changes.tests[kind][:most])
    for name, (before, now) in list(changes.packages.items())[:most]:
        yield f"{name}: {before or 'absent'} -> {now or 'absent'}"
