"""From parsed flags to the function that does the work."""

from argparse import Namespace
from pathlib import Path

from torchmatrix._commands import tools, upkeep
from torchmatrix._commands.bisect import main as bisect
from torchmatrix._commands.repro import main as repro
from torchmatrix._options.load import load
from torchmatrix._run import main
from torchmatrix._run.workspace import Request, Workspace

_CONFIG_FLAGS = ("runtime", "host", "workers", "test_timeout", "retries", "hash_seed", "on_missing", "out")


def request_of(options: Namespace) -> Request:
    given = {name: value for name, value in vars(options).items() if value is not None}
    return Request(
        stacks=[given["stack"]] if "stack" in given else given.get("stacks", []),
        releases=given.get("torch", []),
        project=given.get("project"),
        suites=given.get("suite", []),
        config_file=given.get("config"),
        flags={name.replace("_", "-"): given[name] for name in _CONFIG_FLAGS if name in given},
        interpreter=given.get("interpreter"),
        on_cpu="device" in given,
        label=given.get("label", ""),
        full=given.get("full", False),
        cold=given.get("cold", False),
        shard=given.get("shard", (1, 1)),
        durations=given.get("durations", ""),
        baseline=given.get("baseline", ""),
        only=given.get("only", []),
        pytest_args=options.rest if options.command != "shell" else [],
    )


def dispatch(options: Namespace) -> int:
    request = request_of(options)
    match options.command:
        case "report":
            out = load(Path.cwd(), flags=request.flags).path("out")
            return main.report(options.paths, out, options.expect or (), request.baseline)
        case "run":
            return tools.dry_run(Workspace(request)) if options.dry_run else main.run(Workspace(request)).status
        case "repro":
            chosen = repro.Options(
                options.source, options.dry_run, options.json, options.trust, options.name or "", options.python or ""
            )
            return repro.repro(request, chosen)
        case "pack":
            return repro.pack(request, options.column, options.file, with_source=options.with_source)
        case "snapshot":
            return repro.snapshot(options.interpreter, options.file)
        case "bisect":
            ends = bisect.Options(
                options.good, options.bad, options.script, options.repeat, options.restart, options.json
            )
            return bisect.bisect(request, ends)
        case "build":
            return tools.build(Workspace(request), check=not options.no_check, push=options.push)
        case "shell":
            return tools.shell(Workspace(request), options.rest)
        case "list":
            return upkeep.list_stacks(Workspace(request), as_json=options.json)
        case "doctor":
            return upkeep.doctor(Workspace(request))
        case "lock":
            return upkeep.lock(Workspace(request))
        case _:
            return upkeep.clean(Workspace(request), dry_run=options.dry_run)
