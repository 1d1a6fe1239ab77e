"""Reads a TOML file into a model, and says on which line a mistake stands."""

import re
import tomllib
import typing
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import read_text, suggestion
from torchmatrix._options.declaration import key_of
from torchmatrix._options.model import Table

_Model = TypeVar("_Model", bound=Table)
_MOST_MISTAKES = 10


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to be a config file.") from None


def validate(
    model: type[_Model], data: Mapping[str, Any], path: Path, resolve_path: Callable[[str], Path] | None = None
) -> _Model:
    """Check the data that was read from `path`, and pass each `LocalPath` in it through `resolve_path`."""
    try:
        return model.model_validate(data, strict=True, context=resolve_path)
    except ValidationError as error:
        lines = []
        for mistake in error.errors():
            if mistake["type"] != "default_factory_not_called":  # that only follows from another mistake
                lines.append(_describe(mistake, model, path))
        raise UsageError("\n".join(lines[:_MOST_MISTAKES])) from None


def _describe(mistake: Mapping[str, Any], model: type[Table], path: Path) -> str:
    # pydantic's location also holds list positions and the names of union members.
    keys = [key for key in mistake["loc"] if isinstance(key, str) and re.fullmatch(r"[\w.-]+", key)]
    place = f"{path}:{_line_number(path, keys)}"
    dotted_key = ".".join(keys)
    if mistake["type"] == "extra_forbidden":
        hint = suggestion(str(mistake["loc"][-1]), _allowed_keys(model, keys[:-1]))
        return f"{place}: unknown key `{dotted_key}`. {hint}"
    return f"{place}: `{dotted_key}`: {mistake['msg'].removeprefix('Value error, ')}."


def _allowed_keys(model: type[Table], parent_keys: Sequence[str]) -> list[str]:
    """List the keys of the table that `parent_keys` lead to."""
    for key in parent_keys:
        field = model.model_fields.get(key.replace("-", "_"))
        if field is None:
            continue
        for kind in (field.annotation, *typing.get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, Table):
                model = kind
    return [key_of(name) for name in model.model_fields]


def _line_number(path: Path, keys: Sequence[str]) -> int:
    """Look for each key after the one before it, since tomllib keeps no positions."""
    text = ""
    if path.exists():  # `repro` checks a table before it writes the file
        text = re.sub(r"(?m)^[ \t]*#.*$", "", read_text(path))
    position = max(0, text.find("tool.torchmatrix"))
    for key in keys:
        match = re.compile(rf"(?<![\w-]){re.escape(key)}[\"']?\s*[=.\]]").search(text, position)
        if match:
            position = match.start()
    return text.count("\n", 0, position) + 1
