"""Finds the config file, and layers flags over variables over the file."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from torchmatrix._base.errors import UsageError
from torchmatrix._base.locations import saved_stacks_folder
from torchmatrix._options.declaration import declared_in, key_of
from torchmatrix._options.layers import added, merged
from torchmatrix._options.model import AxisValue, Config, Options, StackKeys, StackTable
from torchmatrix._options.toml import read_toml, validate
from torchmatrix._options.values import complaint_about


@dataclass(frozen=True)
class LoadedConfig:
    values: Options  # before any stack's table is applied
    folder: Path  # the project's
    overrides: Mapping[str, Any] = field(default_factory=dict)  # from flags and variables, by key
    warnings: Sequence[str] = ()
    saved_stacks: Sequence[str] = ()  # the names of those that `repro` made

    def settings(self, tables: Sequence[StackTable], values: Sequence[AxisValue] = ()) -> Options:
        """Return the options of a stack that has these tables, and these values of axes."""
        given = merged(self.values.given(), *map(_options_in, tables))
        given = added(given, *map(_options_in, values))
        given = merged(given, self.overrides)
        if self.values.suite:
            for declared in declared_in(Options):
                if declared.option.ignored_with_suite:
                    given.pop(declared.key, None)
        return Options.model_validate(given)

    def path(self, key: str) -> Path:
        """Return a key's path. One that was given is already absolute, and a default lies in the project."""
        return self.folder / str(getattr(self.values, key.replace("-", "_")))


def _options_in(table: AxisValue) -> dict[str, Any]:
    """Return a table's options, without the keys that say what the stack is made of."""
    stack_keys = {key_of(name) for name in StackKeys.model_fields}
    return {key: value for key, value in table.given().items() if key in stack_keys}


def load(folder: Path, file: Path | None = None, flags: Mapping[str, Any] | None = None) -> LoadedConfig:
    """Read the options of the project in `folder`. `file` replaces its own config file, and `flags` go by key."""
    saved_stacks = _read_saved_stacks()
    layers = [{"stack": saved_stacks}]
    warnings: list[str] = []
    file = file or _find_config_file(folder)
    if file:
        table = _own_table(file)
        if table is None:
            raise UsageError(f"{file} has no [tool.torchmatrix] table.")
        paths = _PathsOfFile(file, folder, warnings)
        layers.append(validate(Config, table, file, paths.resolve).given())
    overrides = {**_read_variables(), **read_flags(flags or {}).given()}
    values = Options.model_validate(merged(*layers, overrides))
    return LoadedConfig(values, folder, overrides, warnings, list(saved_stacks))


def read_flags(flags: Mapping[str, Any]) -> Options:
    """Return the options that these flags give by themselves, with no variable and no config file."""
    labels = {}
    for declared in declared_in(Options):
        if declared.option.flag:
            labels[declared.key] = declared.option.flag.label
    return _read_typed(flags, labels)


def _read_variables() -> dict[str, Any]:
    texts = {}
    labels = {}
    for declared in declared_in(Options):
        if declared.option.variable and os.environ.get(declared.variable):
            texts[declared.key] = os.environ[declared.variable]
            labels[declared.key] = declared.variable
    return _read_typed(texts, labels).given()


def _read_typed(values: Mapping[str, Any], labels: Mapping[str, str]) -> Options:
    """Check values from flags or variables. An error calls each key by its label."""
    try:
        return Options.model_validate(values, context=_from_working_folder)
    except ValidationError as error:
        mistake = error.errors()[0]
        key = str(mistake["loc"][0])
        if mistake["type"] in ("value_error", "string_pattern_mismatch"):
            complaint = complaint_about(mistake)
        else:
            complaint = f"{mistake['msg'].lower()}, not `{mistake['input']}`"
        raise UsageError(f"{labels.get(key, key)}: {complaint}.") from None


def _from_working_folder(text: str) -> Path:
    return Path.cwd() / os.path.expanduser(text)


@dataclass(frozen=True)
class _PathsOfFile:
    """Resolves a config file's paths. Release 0.1.0 started them at the project, so they are looked for there too."""

    file: Path
    project: Path
    warnings: list[str]

    def resolve(self, text: str) -> Path:
        path = os.path.expanduser(text)
        beside_file = self.file.parent.resolve() / path
        in_project = self.project.resolve() / path
        if beside_file.resolve() == in_project.resolve():
            return beside_file
        if beside_file.exists() and not in_project.exists():
            return beside_file
        if in_project.exists() and not beside_file.exists():
            better = os.path.relpath(in_project, self.file.parent.resolve())
            self.warnings.append(
                f"{self.file}: `{text}` is not beside this file, so {in_project} is used. Write it as `{better}`."
            )
            return in_project
        self.warnings.append(
            f"{self.file}: `{text}` starts at this file's folder: it is {beside_file}, not {in_project}."
        )
        return beside_file


def _find_config_file(folder: Path) -> Path | None:
    files = []
    for name in ("pyproject.toml", "torchmatrix.toml"):
        if (folder / name).exists() and _own_table(folder / name) is not None:
            files.append(folder / name)
    if len(files) > 1:
        raise UsageError(f"{folder} has both torchmatrix.toml and [tool.torchmatrix] in pyproject.toml. Keep one.")
    if files:
        return files[0]
    return None


def _own_table(path: Path) -> dict[str, Any] | None:
    """Return our keys. Outside pyproject.toml they stand at the top, but a `[tool.torchmatrix]` header is fine."""
    data = read_toml(path)
    table = None
    if isinstance(data.get("tool"), dict):
        table = data["tool"].get("torchmatrix")
    if table is not None and not isinstance(table, dict):
        raise UsageError(f"{path}: `tool.torchmatrix` must be a table.")
    if path.name == "pyproject.toml" or (table is not None and set(data) == {"tool"}):
        return table
    return data


def _read_saved_stacks() -> dict[str, Any]:
    tables = {}
    for file in sorted(saved_stacks_folder().absolute().glob("*/stack.toml")):
        tables[file.parent.name] = validate(StackTable, read_toml(file), file, file.parent.joinpath).given()
    return tables
