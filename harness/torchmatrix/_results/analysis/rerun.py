"""The command that runs one of a column's tests again."""

import shlex

from torchmatrix._protocol.attempts import WORKER_ROW
from torchmatrix._results.model import Column

_DEFAULTS = {"hash_seed": 0, "test_timeout": 600}


def command_parts(column: Column) -> tuple[str, str] | None:
    """What comes before and after the `--only` option. None for a column that torchmatrix did not run."""
    options, selection = column.invocation, column.selection
    if not options.get("stack"):
        return None
    words = ["torchmatrix", "run", options["stack"]]
    for name in ("runtime", "host", "interpreter", "project", "config", "device", "hash_seed", "test_timeout"):
        if (value := options.get(name)) and value != _DEFAULTS.get(name):
            words += [f"--{name.replace('_', '-')}", f"{value:g}" if isinstance(value, float) else str(value)]
    words += ["--suite", ",".join(selection["suites"])] if selection["suites"] else []
    words += ["--full"] if selection["full"] else []
    # A folder of its own, or the rest of this report would turn stale.
    words += ["--out", f"{options['out'].removesuffix('/rerun')}/rerun"]
    return shlex.join(words), f" -- {shlex.join(selection['pytest_args'])}" if selection["pytest_args"] else ""


def command(column: Column, test: str) -> str:
    if (parts := command_parts(column)) is None:
        return ""
    return parts[0] + ("" if test == WORKER_ROW else f" --only={shlex.quote(test)}") + parts[1]
