"""The options that `repro` takes from a sender. Each option's declaration says whether it may."""

from typing import Any

from torchmatrix._base.errors import UsageError
from torchmatrix._options.declaration import Declared, Sender, declared_in, key_of
from torchmatrix._options.model import Config, Options
from torchmatrix._results.storage.record import ColumnRecord, Invocation, stored_form, stored_options
from torchmatrix._vendors.targets import NONE, Targets

_GIB = 1024**3
_KEYS_ABOUT_COLUMNS = ("stacks", "stack", "axis", "leave-out")
_TARGET_FIGURES = ("arch", "card", "capability", "warp_size", "shared_bytes", "processors", "threads_per_processor")


def from_column(invocation: Invocation, *, trust: bool) -> dict[str, Any]:
    """Return the keys that the sender's column adds to the new stack's table."""
    allowed = {Sender.ALWAYS}
    if trust:
        allowed.add(Sender.WITH_TRUST)
    table: dict[str, Any] = {"targets": [NONE]}  # those of our own config do not apply
    for declared in stored_options("invocation"):
        value = getattr(invocation, declared.stored_key)
        if declared.option.sender in allowed and _is_set(declared, value, invocation):
            table[declared.key] = value
    return table


def _is_set(declared: Declared, value: object, invocation: Invocation) -> bool:
    if value in (None, {}):
        return False
    # An unset `workers` is stored as 0, which means `auto` where it was typed, and always did in release 0.1.0.
    if value == stored_form(declared, None):
        return invocation.typed is None or declared.name in invocation.typed
    return True


def combine_configs(ours: Options, theirs: Options) -> dict[str, Any]:
    """Return a config that takes its tests from the sender, and hosts, mounts, mirrors and all else from us."""
    our_values = ours.given()
    their_values = theirs.given()
    config = {}
    for declared in declared_in(Config):
        if declared.option.sender is Sender.WITH_TRUST:
            values = their_values
        elif declared.option.ignored_for_sent_source:
            continue
        else:
            values = our_values
        if declared.key in values:
            config[declared.key] = values[declared.key]
    return config


def changed_keys(shared: Options, of_column: Options) -> dict[str, Any]:
    """Return the keys about tests that a column's stack and axis values set otherwise than the config's top level."""
    shared_values = shared.given()
    changes = {}
    for key, value in combine_configs(Options(), of_column).items():
        if value != shared_values.get(key):
            changes[key] = value
    return changes


def shared_keys(options: Options) -> dict[str, Any]:
    """Return the top level of a config, without what it says about columns."""
    keys = {declared.key for declared in declared_in(Config)}.difference(_KEYS_ABOUT_COLUMNS)
    return {key: value for key, value in options.given().items() if key in keys}


def target_table(record: ColumnRecord, known: Targets) -> dict[str, Any]:
    """Return the config that defines the target that a column ran as. It is empty unless that is the sender's own."""
    names = [target.name for target in known.all]
    if not record.invocation.targets or record.invocation.targets[0] in names:
        return {}
    name = record.invocation.targets[0]
    try:
        fact = record.facts["target"]
        table = {key_of(figure): fact[figure] for figure in _TARGET_FIGURES}
        table["memory-gib"] = fact["memory_bytes"] / _GIB
        table["extends"] = known.named([fact["vendor"]])[0].name
    except (KeyError, TypeError):
        raise UsageError(f"the column does not describe its target `{name}`. Ask for the pack again.") from None
    return {"target": {name: table}}
