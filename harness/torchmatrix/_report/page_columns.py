"""What the page shows of each column: its headings in the grid, its environment and its logs."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from torchmatrix._base.text import decode, without_credentials
from torchmatrix._report import words
from torchmatrix._report.states import VendorGroup
from torchmatrix._results.analysis.traits import axis_values, id_without_axes
from torchmatrix._results.model import Column, Status

_FIRST_FACTS = ("vendor", "torch", "build", "triton", "xformers", "python", "device", "arch", "driver", "runtime")
_LOG_END_BYTES = 16 * 1024


class Log(NamedTuple):
    name: str
    link: str
    end: str  # kept in the page, which may be sent without its folder


class Difference(NamedTuple):
    """One fact or package, with its value in each column."""

    name: str
    values: list[str]
    differs: bool


class SideBySide(NamedTuple):
    column_ids: list[str]
    lines: list[Difference]  # those that differ come first


def short_name(column: Column, group: VendorGroup) -> str:
    """Name a column among those of its vendor, without its axis values: `2.11.0` or `as gfx942`. It may be empty."""
    name = id_without_axes(column)
    if column.target and (match := re.fullmatch(r"[\w-]+(?:@([^+]+))?\+(.+)", name)):
        return f"{match[1] or ''} as {match[2]}".strip()
    if name == group.name:
        return ""
    return re.sub(rf"^{re.escape(group.name)}[@+_ -]", "", name)


def axes(columns: Sequence[Column]) -> list[str]:
    names: dict[str, str] = {}
    for column in columns:
        names.update(axis_values(column))
    return list(names)


def facts(column: Column) -> dict[str, str]:
    """Return a column's facts as text, with the most telling ones first."""
    all_facts = dict.fromkeys(_FIRST_FACTS) | column.facts
    all_facts["device"] = words.device(column)
    if column.target:
        all_facts["vendor"] = column.target.vendor
        all_facts["arch"] = column.target.arch
    shown = {}
    for name, value in all_facts.items():
        if value not in (None, "") and not isinstance(value, list | dict):
            shown[name.replace("_", " ")] = str(value)
    return shown


def variables(column: Column) -> dict[str, str] | None:
    """Return the variables that the config set, or None for a column that torchmatrix did not run."""
    if "env" not in column.invocation:
        return None
    return {name: without_credentials(text) for name, text in column.invocation["env"].items()}


def side_by_side(tables: Mapping[str, Mapping[str, str]]) -> SideBySide:
    """Line up the tables of several columns. An empty table is not known, so it differs from nothing."""
    known = {column_id: table for column_id, table in tables.items() if table}
    names: dict[str, str] = {}
    for table in known.values():
        names.update(table)
    lines = []
    for name in names:
        values = [table.get(name, "") for table in known.values()]
        lines.append(Difference(name, values, differs=len(set(values)) > 1))
    lines.sort(key=lambda line: not line.differs)
    return SideBySide(list(known), lines)


def logs(column: Column, out: Path) -> list[Log]:
    column_logs = []
    for path in column.logs:
        name = path.name
        if ".shard-" in path.parent.name:
            name = f"{path.parent.name.rpartition('.')[2]}/{name}"
        end = ""
        if column.status in (Status.FAILED, Status.INCOMPLETE):
            end = _end_of(path)
        column_logs.append(Log(name, quote(os.fsencode(os.path.relpath(path, out))), end))
    return column_logs


def _end_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            start = file.seek(max(0, path.stat().st_size - _LOG_END_BYTES))
            if start:
                file.readline()  # it is only a part of a line
            return decode(file.read())
    except OSError:  # another run may be replacing the column
        return ""
