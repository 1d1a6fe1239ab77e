"""The options that `repro` takes from a sender. Each option's declaration says whether it may."""

from typing import Any

from torchmatrix._options.declaration import Declared, Sender, declared_in
from torchmatrix._options.model import Config, Options
from torchmatrix._results.storage.record import Invocation, stored_form, stored_options


def from_column(invocation: Invocation, *, trust: bool) -> dict[str, Any]:
    """Return the keys that the sender's column adds to the new stack's table."""
    allowed = {Sender.ALWAYS}
    if trust:
        allowed.add(Sender.WITH_TRUST)
    table = {}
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
