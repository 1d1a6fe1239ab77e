"""Keeps a reproduced stack where every later command finds it."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from torchmatrix._base.errors import UsageError
from torchmatrix._base.files import saved_stacks_folder, write_text
from torchmatrix._options.declaration import key_of
from torchmatrix._options.load import LoadedConfig, load, validate
from torchmatrix._options.model import Config, StackTable
from torchmatrix._options.values import NAME_PATTERN
from torchmatrix._runtimes.ownership import remove_tree
from torchmatrix._stacks import catalog
from torchmatrix._stacks.lockfile import Lock

# All that a sender's config may say. Hosts, mounts, devices, mirrors and host variables are never theirs to choose.
_SENDERS_KEYS = (
    "pytest-args",
    "install",
    "extras",
    "groups",
    "deps",
    "apt",
    "setup",
    "env",
    "preload",
    "require-device-use",
)
_NOT_CARRIED = (*_SENDERS_KEYS, "stacks", "stack", "suites", "include", "exclude", "known-failures", "pass-env")


def check_name(name: str, config: LoadedConfig) -> None:
    if not re.fullmatch(NAME_PATTERN, name) or len(name) > 60:
        raise UsageError(f"`{name}` cannot name a stack. Use up to 60 letters, digits and `._-`.")
    if name in catalog.names(config) and not (saved_stacks_folder() / name).exists():
        raise UsageError(f"there already is a stack `{name}`. Choose another --name.")


def save(name: str, table: Mapping[str, Any], lock: Lock | None) -> Path:
    folder = saved_stacks_folder() / name
    entry = {**table, **({"lock": str(folder.resolve() / "lock.txt")} if lock else {})}
    validate(StackTable, entry, folder / "stack.toml")
    folder.mkdir(parents=True, exist_ok=True)
    if lock:
        write_text(folder / "lock.txt", lock.render())
    write_text(folder / "stack.toml", tomli_w.dumps(entry))
    return folder


def adopt_source(source: Path, folder: Path, own: LoadedConfig) -> tuple[Path, Path]:
    """Returns the project's new place, and a config that takes its tests from the sender and all else from us."""
    project, config = folder / "source", folder / "config.toml"
    remove_tree(project)
    shutil.copytree(source, project, symlinks=True)
    theirs = {key: value for key, value in load(project).values.given().items() if key in _SENDERS_KEYS}
    keys = {key_of(name) for name in Config.model_fields}
    ours = {key: value for key, value in own.values.given().items() if key in keys and key not in _NOT_CARRIED}
    write_text(config, tomli_w.dumps({**ours, **theirs}))
    return project, config
