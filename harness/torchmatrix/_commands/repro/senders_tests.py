"""Finds the sender's tests, and the options under which their column ran them."""

from pathlib import Path, PurePosixPath
from typing import Any

from torchmatrix._base.errors import UsageError
from torchmatrix._commands.repro import saving, senders_options
from torchmatrix._commands.repro.sent import Sent
from torchmatrix._options.load import LoadedConfig, load
from torchmatrix._options.model import Options
from torchmatrix._project import files
from torchmatrix._results.storage.record import ColumnRecord
from torchmatrix._run.workspace import Workspace
from torchmatrix._stacks import catalog
from torchmatrix._vendors.targets import Targets


class NoTestsError(Exception):
    """The sender's tests are not at hand. The message says how to get them."""


def find_tests(name: str, received: Sent, workspace: Workspace) -> dict[str, Any]:
    """Return the options that select the sender's tests, by field name. Enclosed source is kept for that."""
    record = received.record
    assert record is not None
    options = workspace.options
    if suites := record.selection.suites:
        return {"suite": suites, "project": None, "config": _config_with(name, {}, record, workspace)}
    if received.folder_with_source and options.trust and not options.project:
        project = saving.keep_source(name, received.folder_with_source)
        theirs = load(project, _enclosed_config(project, record.invocation.config))
        config = senders_options.combine_configs(workspace.config.values, _settings(record, theirs, workspace))
        config |= senders_options.target_table(record, Targets(Options()))
        return {"project": project, "config": saving.save_config(name, config)}
    if options.project or (files.looks_like_project(workspace.folder) and workspace.project.digest == record.source):
        changes = senders_options.changed_keys(workspace.config.values, _settings(record, workspace.config, workspace))
        return {"project": workspace.folder, "config": _config_with(name, changes, record, workspace)}
    if received.folder_with_source:
        raise NoTestsError("their test code is enclosed, and running it needs --trust")
    raise NoTestsError("name a copy of their project with --project")


def _enclosed_config(project: Path, typed_path: str) -> Path | None:
    """Find the file that the sender named with `--config`, by the longest end of its path that the project has."""
    parts = [part for part in PurePosixPath(typed_path or "").parts if part not in ("/", "..")]
    for start in range(len(parts)):
        path = project.joinpath(*parts[start:])
        if path.is_file():
            return path
    return None


def _settings(record: ColumnRecord, config: LoadedConfig, workspace: Workspace) -> Options:
    """Return the options of the sender's column: those of the config, of its stack's table and of its axis values."""
    if not record.invocation.stack:
        return config.values
    try:
        return catalog.settings_of(record.invocation.stack, config)
    except UsageError as error:
        workspace.warn(f"the tests run without the keys of their stack and its axis values, since {error}")
        return config.values


def _config_with(name: str, changes: dict[str, Any], record: ColumnRecord, workspace: Workspace) -> Path | None:
    """Return our own config file, or else a copy of it with these changes and the sender's own target."""
    changes = changes | senders_options.target_table(record, workspace.targets)
    if not changes:
        return workspace.options.config
    return saving.save_config(name, senders_options.shared_keys(workspace.config.values) | changes)
