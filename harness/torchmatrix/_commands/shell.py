"""`shell` opens a stack in a copy of the project."""

from torchmatrix._protocol.job import Purpose
from torchmatrix._run import terminal_job
from torchmatrix._run.plan import only_column
from torchmatrix._run.workspace import Workspace


def shell(workspace: Workspace) -> int:
    plan = only_column(workspace, "shell")
    command = tuple(plan.options.shell_command or ["bash"])
    return terminal_job.run(plan, workspace, purpose=Purpose.SHELL, command=command)
