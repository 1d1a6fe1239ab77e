"""From parsed flags to the function that does the work."""

from argparse import Namespace
from pathlib import Path

from torchmatrix._config.load import load
from torchmatrix._run import main, tools, upkeep
from torchmatrix._run.workspace import Request, Workspace

_CONFIG_FLAGS = ("runtime", "host", "workers", "test_timeout", "retries", "hash_seed", "on_missing", "out")


def request_of(options: Namespace) -> Request:
    given = {name: value for name, value in vars(options).items() if value is not None}
    return Request(
        stacks=given.get("stacks", []),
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
