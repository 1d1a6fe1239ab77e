"""Keeps a reproduced stack where every later command finds it."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tomli_w

from torchmatrix._base.errors import UsageError
from torchmatrix._base.files import write_text
from torchmatrix._base.locations import saved_stacks_folder
from torchmatrix._commands.repro import enclosed
from torchmatrix._options.load import LoadedConfig
from torchmatrix._options.model import StackTable
from torchmatrix._options.toml import validate
from torchmatrix._options.values import NAME_PATTERN
from torchmatrix._project import saved_layer
from torchmatrix._runtimes.ownership import remove_tree
from torchmatrix._stacks import catalog
from torchmatrix._stacks.lockfile import Lock, Pin

_LONGEST_NAME = 60


def check_name(name: str, config: LoadedConfig) -> None:
    if not re.fullmatch(NAME_PATTERN, name) or len(name) > _LONGEST_NAME:
        raise UsageError(f"`{name}` cannot name a stack. Use up to {_LONGEST_NAME} letters, digits and `._-`.")
    if name in catalog.names(config) and not (saved_stacks_folder() / name).exists():
        raise UsageError(f"there already is a stack `{name}`. Choose another --name.")


def save(name: str, table: Mapping[str, Any], lock: Lock | None) -> None:
    folder = saved_stacks_folder() / name
    entry = dict(table)
    if lock:
        entry["lock"] = str(folder.resolve() / "lock.txt")
    validate(StackTable, entry, folder / "stack.toml")
    folder.mkdir(parents=True, exist_ok=True)
    if lock:
        write_text(folder / "lock.txt", lock.render())
    write_text(folder / "stack.toml", tomli_w.dumps(entry))


def save_layer(name: str, pins: Sequence[Pin], *, trust: bool) -> None:
    """Keep what the sender's project added to their stack."""
    saved_layer.write(saved_stacks_folder() / name, pins, may_build=trust)


def keep_source(name: str, column_folder: Path) -> Path:
    """Keep the sender's source beside the stack, and return the project's folder in it."""
    folder = saved_stacks_folder() / name / "source"
    remove_tree(folder)
    return enclosed.restore(column_folder, folder)


def save_config(name: str, config: Mapping[str, Any]) -> Path:
    """Keep the config under which the sender's tests run beside the stack, and return its file."""
    path = saved_stacks_folder() / name / "config.toml"
    write_text(path, tomli_w.dumps(config))
    return path
