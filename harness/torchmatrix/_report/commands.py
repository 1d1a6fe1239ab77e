"""The commands that a report offers for a cause, and for the whole run."""

from collections import Counter

from torchmatrix._protocol.outcome import RED
from torchmatrix._results.analysis import rerun
from torchmatrix._results.analysis.causes import Cause
from torchmatrix._results.analysis.matrix import Matrix
from torchmatrix._results.model import current_columns

_LONGEST_LIST_OF_TESTS = 2000  # in characters


def to_rerun(matrix: Matrix, cause: Cause) -> str:
    """Return one command for all of a cause's tests, in the column that has most of them, or an empty string."""
    ((number, _),) = Counter(cell.column for cell in cause.cells).most_common(1)
    column = matrix.columns[number]
    rows = [matrix.rows[row] for row in cause.rows]
    tests = [row.real_id(number) for row in rows if row.cells[number] is not None]
    if sum(map(len, tests)) > _LONGEST_LIST_OF_TESTS:
        return rerun.failed_command(column, for_all_columns=False)
    return rerun.command(column, *tests)


def to_debug(matrix: Matrix, cause: Cause) -> str:
    first = cause.cells[0]
    return rerun.debug_command(matrix.columns[first.column], matrix.rows[first.row].real_id(first.column))


def to_settle(matrix: Matrix, cause: Cause) -> str:
    """Return the run that would settle the verdict of a cause's first test, or an empty string."""
    if verdict := matrix.rows[cause.cells[0].row].verdict:
        return verdict.next_run
    return ""


def after_a_fix(matrix: Matrix) -> str:
    """Return the command that updates the red cells, if all of them came from one results folder."""
    red_columns = [column for column in current_columns(matrix.columns) if column.count(RED)]
    commands = {rerun.failed_command(column, for_all_columns=True) for column in red_columns}
    if len(commands) != 1:
        return ""
    return commands.pop()
