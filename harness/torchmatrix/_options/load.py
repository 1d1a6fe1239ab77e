"""Finds the config file, and layers flags over variables over the file."""

import os
import re
import tomllib
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from torchmatrix._base.errors import UsageError
from torchmatrix._base.files import saved_stacks_folder
from torchmatrix._base.text import read_text, suggestion
from torchmatrix._options.model import Config, Settings, StackTable, Table, merged

_Model = TypeVar("_Model", bound=Table)
VARIABLE_KEYS = (
    *("runtime", "host", "workers", "test-timeout", "import-timeout", "retries", "hash-seed", "preload", "out"),
    *("on-missing", "base-image", "small-cpu-wheel", "nvidia-driver-dir", "shm-size", "index-url", "torch-index-url"),
    *("apt-mirror", "ca-bundle", "build-network", "registry"),
)


@dataclass(frozen=True)
class LoadedConfig:
    values: Config
    folder: Path  # relative paths in the file start here
    overrides: Mapping[str, Any] = field(default_factory=dict)

    def settings(self, tables: Sequence[StackTable]) -> Settings:
        layers = merged(self.values.given(), *(table.given() for table in tables), self.overrides)
        keys = {info.alias for info in Settings.model_fields.values()}
        return Settings.model_validate({key: value for key, value in layers.items() if key in keys})

    def path(self, key: str) -> Path:
        """A path from a flag or a variable starts at the working folder."""
        value = Path(getattr(self.values, key.replace("-", "_"))).expanduser()
        return (Path.cwd() if key in self.overrides else self.folder) / value


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to be a config file.") from None


def _own_table(path: Path) -> dict[str, Any] | None:
    """Outside pyproject.toml the keys stand at the top, but a pasted `[tool.torchmatrix]` header is fine."""
    data = read_toml(path)
    tool = data.get("tool")
    table = tool.get("torchmatrix") if isinstance(tool, dict) else None
    if table is not None and not isinstance(table, dict):
        raise UsageError(f"{path}: `tool.torchmatrix` must be a table.")
    if path.name == "pyproject.toml" or (table is not None and set(data) == {"tool"}):
        return table
    return data


def load(folder: Path, file: Path | None = None, flags: Mapping[str, Any] | None = None) -> LoadedConfig:
    candidates = [file] if file else [folder / name for name in ("pyproject.toml", "torchmatrix.toml")]
    found = {path: table for path in candidates if (file or path.exists()) and (table := _own_table(path)) is not None}
    if len(found) > 1:
        raise UsageError(f"{folder} has both torchmatrix.toml and [tool.torchmatrix] in pyproject.toml. Keep one.")
    if file and not found:
        raise UsageError(f"{file} has no [tool.torchmatrix] table.")
    layers = [_saved_stacks(), *(validate(Config, table, path).given() for path, table in found.items())]
    overrides = {**_from_variables(), **_from_flags(flags or {})}
    return LoadedConfig(Config.model_validate(merged(*layers, overrides)), folder, overrides)


def _saved_stacks() -> dict[str, Any]:
    files = sorted(saved_stacks_folder().glob("*/stack.toml"))
    return {"stack": {file.parent.name: validate(StackTable, read_toml(file), file).given() for file in files}}


def _from_variables() -> dict[str, Any]:
    names = {key: f"TORCHMATRIX_{key.upper().replace('-', '_')}" for key in VARIABLE_KEYS}
    return merged(*(_one(key, os.environ[name], name) for key, name in names.items() if os.environ.get(name)))


def _from_flags(flags: Mapping[str, Any]) -> dict[str, Any]:
    return merged(*(_one(key, value, f"--{key}") for key, value in flags.items() if value is not None))


def _one(key: str, value: object, origin: str) -> dict[str, Any]:
    try:
        return Config.model_validate({key: value}).given()
    except ValidationError as error:
        raise UsageError(f"{origin}: {error.errors()[0]['msg'].lower()}, not `{value}`.") from None


def validate(model: type[_Model], data: Mapping[str, Any], path: Path) -> _Model:
    try:
        return model.model_validate(data, strict=True)
    except ValidationError as error:
        lines = []
        for problem in error.errors()[:10]:
            keys = [key for key in problem["loc"] if isinstance(key, str) and re.fullmatch(r"[\w.-]+", key)]
            dotted = ".".join(keys)
            if problem["type"] == "extra_forbidden":
                text = f"unknown key `{dotted}`. {suggestion(str(problem['loc'][-1]), _keys_at(model, keys[:-1]))}"
            else:
                text = f"`{dotted}`: {problem['msg'].removeprefix('Value error, ')}."
            lines.append(f"{path}{_line_of(path, keys)}: {text}")
        raise UsageError("\n".join(lines)) from None


def _keys_at(model: type[Table], keys: Sequence[str]) -> list[str]:
    for key in keys:
        if info := model.model_fields.get(key.replace("-", "_")):
            for kind in (info.annotation, *typing.get_args(info.annotation)):
                if isinstance(kind, type) and issubclass(kind, Table):
                    model = kind
    return [info.alias or name for name, info in model.model_fields.items()]


def _line_of(path: Path, keys: Sequence[str]) -> str:
    """tomllib keeps no positions, so each key is looked for after the one before it."""
    text = re.sub(r"(?m)^\s*?#.*$", lambda match: "\n" * match[0].count("\n"), read_text(path))
    position = max(0, text.find("tool.torchmatrix"))
    for key in keys:
        if match := re.compile(rf"(?<![\w-]){re.escape(key)}[\"']?\s*[=.\]]").search(text, position):
            position = match.start()
    return f":{text.count(chr(10), 0, position) + 1}"
