"""The phrases about absent GPUs and their kernels that the forms of the report share."""

from torchmatrix._base.text import first_line, plural
from torchmatrix._results.analysis.kernels import Fit, KernelCell, KernelRow, KernelTable
from torchmatrix._results.analysis.matrix import Matrix
from torchmatrix._results.model import Column

NOT_CHECKED = ("values", "vendor libraries", "C++ extensions")
NOT_CHECKED_SENTENCE = f"Not checked: {', '.join(NOT_CHECKED)}."
LIMITS = f"Targets run with no GPU. {NOT_CHECKED_SENTENCE}"
_LONGEST_PROBLEM = 120
FIT_LABELS = {Fit.FAILS: "FAIL", Fit.NEAR_MISS: "near miss", Fit.PASSED_OVER: "fits in part", Fit.FITS: "fits"}


def target_columns(matrix: Matrix) -> list[Column]:
    return [matrix.columns[number] for number in matrix.counted_columns if matrix.columns[number].target]


def checks(column: Column) -> str:
    """Say how much a target's column has checked."""
    counts = column.kernel_checks
    if counts is None:
        return "No test launched a Triton kernel."
    text = (
        f"{counts.tests_that_reached_their_end:,} of {plural(counts.tests_that_launched, 'test')} with a kernel "
        f"reached their end. Checked: {plural(counts.kernels, 'kernel')} in {plural(counts.forms, 'form')}"
    )
    if counts.triton:
        text += f", with {counts.triton}"
    return f"{text}."


def findings(table: KernelTable) -> list[str]:
    """Return a line for each kernel that fails on a target, and then for each that nearly does."""
    lines: dict[Fit, list[str]] = {Fit.FAILS: [], Fit.NEAR_MISS: []}
    for row in table.rows:
        for column, cell in zip(table.columns, row.cells, strict=True):
            if cell and cell.fit in lines:
                lines[cell.fit].append(f"{row.name} on {column.id}: {cell_summary(cell)}")
    return lines[Fit.FAILS] + lines[Fit.NEAR_MISS]


def table_summary(table: KernelTable) -> str:
    failing = sum(row.fit is Fit.FAILS for row in table.rows)
    near = sum(map(_has_a_near_miss, table.rows))
    return f"{plural(len(table.rows), 'kernel')}: {failing:,} failing, {near:,} near a limit"


def _has_a_near_miss(row: KernelRow) -> bool:
    return any(cell and cell.fit is Fit.NEAR_MISS for cell in row.cells)


def _kibibytes(size: int) -> str:
    return f"{round(size / 1024, 1):g}"


def shared_memory(cell: KernelCell) -> str:
    """Return a phrase such as "96 of 64 KiB", or nothing for a kernel that did not compile."""
    kernel = cell.shown.kernel
    if kernel.problem and not kernel.shared_bytes:
        return ""
    return f"{_kibibytes(kernel.shared_bytes)} of {_kibibytes(cell.target.shared_bytes)} KiB"


def registers(cell: KernelCell) -> str:
    parts = []
    if cell.most_registers:
        parts.append(plural(cell.most_registers, "register"))
    if cell.most_spills:
        parts.append(plural(cell.most_spills, "spill"))
    return ", ".join(parts)


def other_problem(cell: KernelCell) -> str:
    """Say why a kernel fails, unless its shared memory already shows that."""
    if cell.fit is not Fit.FAILS or cell.share_of_shared_memory > 1:
        return ""
    return first_line(cell.shown.kernel.problem, _LONGEST_PROBLEM)


def cell_summary(cell: KernelCell | None) -> str:
    if cell is None:
        return ""
    if problem := other_problem(cell):
        return f"{FIT_LABELS[cell.fit]}, {problem}"
    parts = [FIT_LABELS[cell.fit], shared_memory(cell), registers(cell)]
    return ", ".join(part for part in parts if part)
