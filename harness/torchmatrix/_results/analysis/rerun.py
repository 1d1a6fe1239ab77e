"""The command that runs one of a column's tests again."""

import functools
import shlex
from typing import Any, NamedTuple

from torchmatrix._options.declaration import Declared, Flag, Form, as_typed, declared_in
from torchmatrix._options.model import Options
from torchmatrix._protocol.attempts import ROWS_WITHOUT_A_TEST
from torchmatrix._results.model import Column
from torchmatrix._results.storage.record import stored_form


class CommandParts(NamedTuple):
    """What stands before and after the `--only` flag."""

    before: str
    after: str


def command(column: Column, test: str) -> str:
    """Return the command for one row, or nothing for a column that torchmatrix did not run."""
    parts = command_parts(column)
    if parts is None:
        return ""
    if test in ROWS_WITHOUT_A_TEST:
        return parts.before + parts.after
    return f"{parts.before} --only={shlex.quote(test)}{parts.after}"


def command_parts(column: Column) -> CommandParts | None:
    """Return what the commands of all rows share, or None for a column that torchmatrix did not run."""
    if not column.invocation.get("stack"):
        return None
    variables = ""
    words = ["torchmatrix", "run", column.invocation["stack"]]
    after = ""
    stored_parts = {"invocation": _invocation_to_repeat(column), "selection": column.selection}
    typed = column.invocation.get("typed") or ()
    for declared in _rerun_options():
        assert declared.option.stored is not None
        value = stored_parts[declared.option.stored.part].get(declared.stored_key)
        if value in (None, "", []):
            continue
        flag = declared.option.flag
        if flag is None:
            if declared.name in typed:
                variables += f"{declared.variable}={shlex.quote(as_typed(value))} "
        elif flag.form is Form.AFTER_DASHES:
            after = f" -- {shlex.join(value)}"
        # A default that was typed may have overridden the config.
        elif declared.name in typed or value != stored_form(declared, declared.default):
            words += _flag_words(flag, value)
    return CommandParts(variables + shlex.join(words), after)


@functools.cache
def _rerun_options() -> list[Declared]:
    return [declared for declared in declared_in(Options) if declared.option.rerun]


def _invocation_to_repeat(column: Column) -> dict[str, Any]:
    invocation = dict(column.invocation)
    # A folder of its own, or the rest of this report would turn stale.
    out = invocation.get("out") or "results"
    invocation["out"] = f"{out.removesuffix('/rerun')}/rerun"
    # Release 0.1.0 did not store whether --suite was typed. Configured arguments prove that it was not.
    if invocation.get("typed") is None and not column.selection.get("configured_args"):
        invocation["suite"] = column.selection.get("suites")
    if invocation.get("workers") == 0 and "workers" in (invocation.get("typed") or ()):
        invocation["workers"] = "auto"
    return invocation


def _flag_words(flag: Flag, value: Any) -> list[str]:
    if flag.form is Form.SWITCH:
        return [flag.name]
    if flag.form is Form.COMMAS:
        return [flag.name, ",".join(value)]
    if not isinstance(value, list):
        value = [value]
    words = []
    for item in value:
        text = as_typed(item)
        if text.startswith("-"):  # by itself it would pass for a flag
            words.append(f"{flag.name}={text}")
        else:
            words += [flag.name, text]
    return words
