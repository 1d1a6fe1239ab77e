"""Reads one column folder, whole or as a killed run left it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import MIB, plural, read_text
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import RED, Outcome
from torchmatrix._results.model import MISSING, OUTCOMES, Column
from torchmatrix._results.storage.record import (
    FORMAT,
    PACKAGES,
    PLAN,
    RECORD,
    RESULTS,
    UNFINISHED,
    ColumnRecord,
    PlanRecord,
)

_LARGEST_FILE = 2048 * MIB
_RESULT = TypeAdapter(Result)
_RESULT_KEYS = set(Result._fields)


class NewerFormatError(UsageError):
    pass


@dataclass
class Part:
    """A column, or one shard of it."""

    column: Column
    shard: tuple[int, int] = (1, 1)
    plan: PlanRecord | None = None


def _json(path: Path) -> Any:
    try:
        return json.loads(read_text(path, _LARGEST_FILE))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is damaged: {error}.") from None


def read_record(folder: Path) -> ColumnRecord:
    data = _json(folder / RECORD)
    version = data.get("version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise NewerFormatError(
            f"{folder / RECORD} has format version {version}, and this release reads up to {FORMAT}. "
            "Upgrade torchmatrix."
        )
    try:
        return ColumnRecord.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise UsageError(f"{folder / RECORD} is damaged: {'.'.join(map(str, first['loc']))}: {first['msg']}.") from None


def after(earlier: Result | None, latest: Result) -> Result:
    """The result of a test once one more attempt is in."""
    if earlier is None or earlier.outcome not in RED:
        return latest
    if latest.outcome in ("passed", "xpassed"):
        return earlier._replace(outcome=Outcome.FLAKY, duration=latest.duration)
    return earlier if latest.outcome == "skipped" else latest  # a skip does not clear a failure


def _read_results(path: Path, column: Column) -> None:
    lines = read_text(path, _LARGEST_FILE).split("\n") if path.exists() else []
    damaged = 0
    for line in filter(str.strip, lines):
        try:
            data = json.loads(line)
            result = _RESULT.validate_python({key: data[key] for key in data.keys() & _RESULT_KEYS})
            if result.outcome not in OUTCOMES or not isinstance(data["id"], str) or not 0 <= result.duration < 1e9:
                raise ValueError(line)
            column.results[data["id"]] = after(column.results.get(data["id"]), result)
        except (ValueError, KeyError, AttributeError, RecursionError):
            damaged += 1
    if damaged:
        column.problems.append(f"{plural(damaged, 'line')} of {RESULTS} cannot be read.")


def read_packages(folder: Path) -> dict[str, str]:
    lines = read_text(folder / PACKAGES).split() if (folder / PACKAGES).exists() else []
    return {name: version for name, _, version in (line.partition("==") for line in lines) if version}


def read(folder: Path) -> Part:
    """Damage makes this column incomplete, and leaves the others alone."""
    try:
        record = read_record(folder)
        plan = PlanRecord.model_validate(_json(folder / PLAN)) if (folder / PLAN).exists() else None
    except NewerFormatError:
        raise
    except (UsageError, ValidationError) as error:
        column = Column(folder.name, problems=[str(error)])
        _read_results(folder / RESULTS, column)
        return Part(column)
    column = Column(
        record.id,
        problems=record.problems if record.finished else [*record.problems, UNFINISHED],
        notes=record.notes,
        facts=record.facts,
        packages=read_packages(folder),
        not_run=record.status == "not-run",
        required=record.required,
        require_device_use=record.require_device_use,
        source=record.source,
        selection=record.selection.model_dump(),
        invocation=record.invocation.model_dump(),
        started=record.started,
    )
    _read_results(folder / RESULTS, column)
    if plan is None and not column.problems:
        column.problems.append(f"{PLAN} is absent, so nothing says which tests should have run.")
    column.results = {**dict.fromkeys(plan.tests if plan else (), MISSING), **column.results}
    column.is_share = plan is not None and bool(plan.elsewhere)
    return Part(column, record.shard, plan)
