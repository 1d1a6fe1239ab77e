"""`debug` runs one test in a column's environment, on the terminal, with pdb at the failure."""

from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import suggestion
from torchmatrix._protocol.attempts import ROWS_WITHOUT_A_TEST
from torchmatrix._protocol.job import Purpose
from torchmatrix._results.analysis.rows import DEVICE, line_up
from torchmatrix._results.model import Column
from torchmatrix._results.storage import load
from torchmatrix._run import again, terminal_job
from torchmatrix._run.plan import only_column
from torchmatrix._run.workspace import Workspace


def debug(workspace: Workspace) -> int:
    """Return pytest's exit status. The test runs in a fresh copy of the project, and no results are stored."""
    name, test = workspace.options.column, workspace.options.test
    if test in ROWS_WITHOUT_A_TEST:
        raise UsageError(f"`{test}` is no single test. Open the column with `torchmatrix shell`, and run pytest there.")
    stored = load.results_folder(workspace.config.path("out"))
    columns = [column for column in stored if column.id == name and column.invocation.get("stack")]
    if columns:
        test = _real_id(test, columns[0], stored)
        workspace = again.workspace_for(columns[0], workspace)
    else:
        workspace = workspace.with_flags(stacks=[name])
    try:
        plan = only_column(workspace, "debug")
    except UsageError as error:
        if columns or not stored:
            raise
        column_ids = [column.id for column in stored]
        raise UsageError(f"`{name}` is no stored column. {suggestion(name, column_ids)}\nAs a stack: {error}") from None
    return terminal_job.run(plan, workspace, purpose=Purpose.DEBUG, debug_test=test)


def _real_id(test: str, column: Column, all_columns: list[Column]) -> str:
    """Return the column's own id for a row, whose id may have `{device}` in the place of a device."""
    if DEVICE not in test:
        return test
    for row in line_up(all_columns):
        if row.id == test:
            return row.real_id(all_columns.index(column)) or test
    return test
