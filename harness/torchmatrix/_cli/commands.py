"""Hands a parsed command line to the function that does the work."""

from torchmatrix._cli.parser import CommandLine
from torchmatrix._run.workspace import Workspace


def dispatch(line: CommandLine) -> int:
    workspace = Workspace(line.flags)
    from torchmatrix._commands import tools, upkeep
    from torchmatrix._commands.bisect import main as bisect
    from torchmatrix._commands.repro import main as repro
    from torchmatrix._run import main

    match line.command:
        case "report":
            options = workspace.options
            return main.report(options.results, workspace.config.path("out"), options.expect, options.baseline)
        case "run" if workspace.options.dry_run:
            return tools.dry_run(workspace)
        case "run":
            return main.run(workspace).status
        case "repro":
            return repro.repro(workspace)
        case "pack":
            return repro.pack(workspace)
        case "snapshot":
            return repro.snapshot(workspace)
        case "bisect":
            return bisect.bisect(workspace)
        case "build":
            return tools.build(workspace)
        case "shell":
            return tools.shell(workspace)
        case "list":
            return upkeep.list_stacks(workspace)
        case "doctor":
            return upkeep.doctor(workspace)
        case "lock":
            return upkeep.lock(workspace)
        case _:
            return upkeep.clean(workspace)
