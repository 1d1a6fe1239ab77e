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

from torchmatrix._base.text import without_credentials

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]*$"
TARGET_ARCHITECTURE = r"^(sm_[0-9]{2,3}|gfx[0-9]{2,3}[0-9a-f])$"
USUAL_TEST_NAMES = ("test", "tests", "testing")  # of the extras and groups that are installed by default
# What each pattern stands for, since an error should not show a regular expression.
PATTERN_MEANINGS: dict[str, str] = {}
_MOST_WORKERS = 1024
_SHORTEST_IMPORT_TIMEOUT = 30.0
DEFAULT_TEST_TIMEOUT = 600.0


def _matching(pattern: str, meaning: str) -> Any:
    """Declare text that must match a pattern. `meaning` completes the sentence "This is not ..."."""
    PATTERN_MEANINGS[pattern] = meaning
    return Field(pattern=pattern)


def complaint_about(mistake: Mapping[str, Any]) -> str:
    """Put one of pydantic's errors into words."""
    if mistake["type"] == "string_pattern_mismatch":
        return f"`{without_credentials(mistake['input'])}` is not {PATTERN_MEANINGS[mistake['ctx']['pattern']]}"
    return str(mistake["msg"]).removeprefix("Value error, ")


def _check_axis_name(text: str) -> str:
    if text == "stack":
        raise ValueError("an axis cannot be called `stack`. List stacks in `stacks`, or give the axis another name")
    return text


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


Name = Annotated[
    str, _matching(NAME_PATTERN, "a name. Use letters, digits and `._-`, starting with a letter or a digit")
]
AxisName = Annotated[Name, AfterValidator(_check_axis_name)]
Variable = Annotated[
    str, _matching(r"^[A-Za-z_][A-Za-z0-9_]*$", "a variable's name. Use letters, digits and `_`, as in MY_FLAG")
]
PythonVersion = Annotated[str, _matching(r"^3\.\d{1,2}$", 'a Python version of two numbers, such as "3.12"')]
RequirementText = Annotated[str, AfterValidator(_check_requirement)]
VersionText = Annotated[str, AfterValidator(_normalize_version)]
ProjectPath = Annotated[str, AfterValidator(_check_inside_project)]
LocalPath = Annotated[str, AfterValidator(_resolve_path)]
AptPackage = Annotated[
    str, _matching(r"^[a-z0-9][A-Za-z0-9.+:=~-]*$", "one Debian package, such as `libgl1` or `git=1:2.39.5`")
]
Architecture = Annotated[str, _matching(r"^[A-Za-z0-9.+_-]+$", "one GPU architecture, such as `gfx942` or `sm_90`")]
TargetArchitecture = Annotated[str, _matching(TARGET_ARCHITECTURE, "an architecture such as `sm_87` or `gfx1151`")]
GitUrl = Annotated[
    str,
    _matching(r"^(https?|ssh|git|file)://\S+$", "a URL that starts with https://, http://, ssh://, git:// or file://"),
]
Commit = Annotated[str, _matching(r"^[0-9a-f]{40}$", "a commit's full hash. `git rev-parse` prints its 40 digits")]
Size = Annotated[str, _matching(r"^\d+[kmg]$", "a size such as `8g` or `512m`")]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Shard = Annotated[tuple[int, int], BeforeValidator(_read_shard)]
Workers = Annotated[
    Annotated[int, Field(ge=0, le=_MOST_WORKERS)] | Literal["auto"] | None, WrapValidator(_read_workers)
]
