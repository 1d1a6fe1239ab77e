"""The kinds of value that options hold, and how each is checked."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion, Version
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]*$"
_MOST_WORKERS = 1024
_SHORTEST_IMPORT_TIMEOUT = 30.0
DEFAULT_TEST_TIMEOUT = 600.0


def _check_requirement(text: str) -> str:
    try:
        Requirement(text)
    except InvalidRequirement:
        raise ValueError(f"`{text}` is not a requirement such as `scipy>=1.14`") from None
    return text


def _normalize_version(text: str) -> str:
    try:
        return str(Version(text))
    except InvalidVersion:
        raise ValueError(f"`{text}` is not a version such as 2.15.0") from None


def _check_inside_project(text: str) -> str:
    path = PurePosixPath(text)
    if not text or path.is_absolute() or ".." in path.parts:
        raise ValueError(f"`{text}` must be a path or pattern inside the project")
    return text


def _resolve_path(text: str, info: ValidationInfo) -> str:
    """Make a path absolute, with the function that the reader of its source passed as the context."""
    if not text or info.context is None:
        return text
    return str(info.context(text))


def _read_workers(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    try:
        workers = validate(value)
    except ValidationError:
        raise ValueError(f"`{value}` is neither `auto` nor a whole number up to {_MOST_WORKERS}") from None
    if workers == 0:
        return "auto"
    return workers


def _read_shard(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d{1,4})/(\d{1,4})", value)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError(f"`{value}` is not I/N with I from 1 to N, as in 1/3")
    return int(match[1]), int(match[2])


def default_import_timeout(earlier_fields: Mapping[str, Any]) -> float:
    """Give an import as long as a test, unless that is too short for importing torch."""
    return float(max(earlier_fields.get("test_timeout", DEFAULT_TEST_TIMEOUT), _SHORTEST_IMPORT_TIMEOUT))


def as_text(value: object) -> str:
    """Store an unset option as empty text."""
    return str(value or "")


def as_worker_count(workers: object) -> int:
    """Store a number of workers, or 0 where none was named."""
    if isinstance(workers, int):
        return workers
    return 0


Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
PythonVersion = Annotated[str, Field(pattern=r"^3\.\d{1,2}$")]
RequirementText = Annotated[str, AfterValidator(_check_requirement)]
VersionText = Annotated[str, AfterValidator(_normalize_version)]
ProjectPath = Annotated[str, AfterValidator(_check_inside_project)]
LocalPath = Annotated[str, AfterValidator(_resolve_path)]
AptPackage = Annotated[str, Field(pattern=r"^[a-z0-9][A-Za-z0-9.+:=~-]*$")]
Architecture = Annotated[str, Field(pattern=r"^[A-Za-z0-9.+_-]+$")]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Shard = Annotated[tuple[int, int], BeforeValidator(_read_shard)]
Workers = Annotated[
    Annotated[int, Field(ge=0, le=_MOST_WORKERS)] | Literal["auto"] | None, WrapValidator(_read_workers)
]
