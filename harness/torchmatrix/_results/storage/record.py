"""The stored form of a column: the files of its folder, and the content of column.json."""

from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from torchmatrix._options.declaration import Declared, declared_in
from torchmatrix._options.model import Options

FORMAT = 1
# A reader of format 1 knows no `fits`, and would take a target's column for one that ran on the CPU.
FORMAT_WITH_TARGETS = 2
NEWEST_FORMAT = FORMAT_WITH_TARGETS
RECORD = "column.json"
PLAN = "plan.json"
RESULTS = "results.jsonl"
PACKAGES = "packages.txt"
LOCK = "lock.txt"
LAYER = "layer.txt"  # what the project added, in the lock format
COLUMN_MARKER = ".torchmatrix-column"
STANDS_IN_FOR = "stands_in_for"  # a fact: the id of the column that `--on-missing check` could not run
UNFINISHED = "the run did not finish: it is still going, or it was killed."


class Stored(BaseModel):
    model_config = ConfigDict(extra="ignore")


def stored_options(part: str) -> list[Declared]:
    """List the options that are kept in `invocation` or in `selection`."""
    options = []
    for declared in declared_in(Options):
        if declared.option.stored and declared.option.stored.part == part:
            options.append(declared)
    return options


def stored_form(declared: Declared, value: Any) -> Any:
    """Convert an option's value to the type that is stored."""
    stored = declared.option.stored
    if stored and stored.convert:
        return stored.convert(value)
    return value


def stored_values(options: Options, part: str, mask: Callable[[str], str]) -> dict[str, Any]:
    """Return the options' values for `invocation` or `selection`, by their keys there."""
    values = {}
    for declared in stored_options(part):
        value = stored_form(declared, getattr(options, declared.name))
        if declared.option.stored and declared.option.stored.masked:
            value = _masked(value, mask)
        values[declared.stored_key] = value
    return values


def _masked(value: Any, mask: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: mask(text) for key, text in value.items()}
    if isinstance(value, list):
        return [mask(text) for text in value]
    return mask(value)


def _model_of(part: str) -> Any:
    """Make a model of the stored options. It checks only their types, since another release may allow other values."""
    types: dict[type, Any] = {list: list[str], dict: dict[str, str], type(None): Any}
    fields: dict[str, Any] = {}
    for declared in stored_options(part):
        default = stored_form(declared, declared.default)
        fields[declared.stored_key] = (types.get(type(default), type(default)), default)
    return create_model(part, __base__=Stored, **fields)


class Selection(_model_of("selection")):  # type: ignore[misc]
    """Which tests were chosen."""


class Invocation(_model_of("invocation")):  # type: ignore[misc]
    """What it takes to run the column's tests again."""

    stack: str = ""  # with its release and its axis values
    axes: dict[str, str] = Field(default_factory=dict)  # the same values, by axis
    release_axis: str = ""  # the axis whose value chose the torch release
    has_own_lock: bool = False  # whether the stack names a `lock` file, which fixes its release
    requested: dict[str, str] = Field(default_factory=dict)  # the bounds that `deps` and `packages` set, by package
    dependencies: dict[str, str] = Field(default_factory=dict)  # the project's, each with what fixed its version
    dependency_axes: str = ""  # the axis values that ask for packages
    typed: list[str] | None = None  # the options that a flag or a variable set; release 0.1.0 did not store them


class ColumnRecord(Stored):
    version: int = FORMAT
    torchmatrix: str = ""
    id: str
    # The status and reason that the writer saw. Readers work both out again from the results.
    status: str = "incomplete"
    reason: str = UNFINISHED
    finished: bool = False
    problems: list[str] = []
    notes: list[str] = []
    required: bool = True
    require_device_use: bool = False
    facts: dict[str, Any] = {}
    source: str = ""
    selection: Selection = Selection()
    invocation: Invocation = Invocation()
    shard: tuple[int, int] = (1, 1)
    started: str = ""


class PlanRecord(Stored):
    tests: list[str] = []
    elsewhere: list[str] = []  # in the other shards


def folder_name(column_id: str, shard: tuple[int, int]) -> str:
    index, count = shard
    if count == 1:
        return column_id
    return f"{column_id}.shard-{index}-of-{count}"
