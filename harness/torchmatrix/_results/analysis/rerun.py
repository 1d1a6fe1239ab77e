"""The commands that run a column's tests again, or debug one."""

import functools
import shlex
from typing import Any, NamedTuple

from torchmatrix._options.declaration import Declared, Flag, Form, as_typed, declared_in
from torchmatrix._options.model import Config, Options
from torchmatrix._protocol.attempts import ROWS_WITHOUT_A_TEST
from torchmatrix._results.model import Column
from torchmatrix._results.storage.record import stored_form

_DEFAULT_OUT = "results"
_WHERE_IT_RAN = ("runtime", "host", "targets")


class CommandParts(NamedTuple):
    """What stands before and after the `--only` flag."""

    before: str
    after: str


def command(column: Column, *tests: str) -> str:
    """Return the command for these rows, or nothing for a column that torchmatrix did not run."""
    parts = command_parts(column)
    if parts is None:
        return ""
    if ROWS_WITHOUT_A_TEST.intersection(tests):
        return parts.before + parts.after
    selection = "".join(f" --only={shlex.quote(test)}" for test in tests)
    return parts.before + selection + parts.after


def debug_command(column: Column, test: str) -> str:
    """Return the command that opens pdb at the test's failure, or nothing if there is none."""
    if not column.invocation.get("stack") or test in ROWS_WITHOUT_A_TEST:
        return ""
    return shlex.join(["torchmatrix", "debug", column.id, test, *_out_flag(column)])


def failed_command(column: Column, *, for_all_columns: bool) -> str:
    """Return the command that runs the red and missing tests again, and updates the results."""
    if not column.invocation.get("stack"):
        return ""
    words = ["torchmatrix", "run"]
    if not for_all_columns:
        words.append(column.id)
    return shlex.join([*words, "--failed", *_out_flag(column)])


def _out_flag(column: Column) -> list[str]:
    out = column.invocation.get("out") or _DEFAULT_OUT
    if out == _DEFAULT_OUT and "out" not in (column.invocation.get("typed") or ()):
        return []
    return _flag_words(Flag("--out", "DIR", ()), out)


def stored_flags(column: Column) -> dict[str, Any]:
    """Return the flags that the column ran with, by key. What came from the config is left to the config of today."""
    flags = {}
    stored_parts = {"invocation": _invocation_to_repeat(column), "selection": column.selection}
    typed = column.invocation.get("typed") or ()
    for declared in _rerun_options():
        assert declared.option.stored is not None
        value = stored_parts[declared.option.stored.part].get(declared.stored_key)
        is_config_key = declared.name in Config.model_fields and declared.name not in _WHERE_IT_RAN
        if value not in (None, "", []) and (declared.name in typed or not is_config_key):
            flags[declared.key] = value
    flags.pop("out", None)
    return flags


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
    out = invocation.get("out") or _DEFAULT_OUT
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
