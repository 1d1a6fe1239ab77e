"""`pack` puts a column into one file for `repro`."""

import shlex
from pathlib import Path

from torchmatrix._base.errors import Exit
from torchmatrix._commands.repro import bundle
from torchmatrix._results.storage import folder
from torchmatrix._run.workspace import Workspace


def pack(workspace: Workspace) -> Exit:
    options = workspace.typed
    column = bundle.one_column(options.column_folder)
    record = folder.read_record(column)
    file = options.out_file or Path(f"{column.resolve().name}.torchmatrix.zip")
    receivers_command = ["torchmatrix", "repro", file.name]
    project = None
    if options.with_source and not record.selection.suites:
        project = workspace.project
        receivers_command.append("--trust")
        if project.digest != record.source:
            workspace.warn(f"{project.root} has changed since this column ran.")
    bundle.pack(column, file, project)
    print(f"Wrote {file}. Whoever gets it runs: {shlex.join(receivers_command)}")
    return Exit.OK
