"""Hands a parsed command line to the function that does the work.

Each command is imported only when it is chosen, so that none waits for another's libraries.
"""

from collections.abc import Callable

from torchmatrix._cli.parser import CommandLine
from torchmatrix._run.workspace import Workspace


def dispatch(line: CommandLine) -> int:
    command = _find(line.command)
    return command(Workspace(line.flags))


def _find(name: str) -> Callable[[Workspace], int]:
    match name:
        case "init":
            from torchmatrix._commands.init.main import init

            return init
        case "run":
            return _run
        case "debug":
            from torchmatrix._commands.debug import debug

            return debug
        case "report":
            from torchmatrix._commands.report import report

            return report
        case "repro":
            from torchmatrix._commands.repro.main import repro

            return repro
        case "pack":
            from torchmatrix._commands.repro.pack import pack

            return pack
        case "snapshot":
            from torchmatrix._commands.repro.snapshot import snapshot

            return snapshot
        case "bisect":
            from torchmatrix._commands.bisect.main import bisect

            return bisect
        case "list":
            from torchmatrix._commands.list_stacks import list_stacks

            return list_stacks
        case "doctor":
            from torchmatrix._commands.doctor import doctor

            return doctor
        case "lock":
            from torchmatrix._commands.lock import lock

            return lock
        case "build":
            from torchmatrix._commands.build import build

            return build
        case "shell":
            from torchmatrix._commands.shell import shell

            return shell
        case "clean":
            from torchmatrix._commands.clean import clean

            return clean
    raise ValueError(f"no function carries out `{name}`")


def _run(workspace: Workspace) -> int:
    if workspace.options.dry_run:
        from torchmatrix._commands.dry_run import dry_run

        return dry_run(workspace)

    from torchmatrix._run.main import run

    return run(workspace).status
