"""Finds the columns in what the user points at."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from torchmatrix._base.errors import UsageError
from torchmatrix._results.junit import reader as junit_reader
from torchmatrix._results.model import Column
from torchmatrix._results.storage import folder, shards
from torchmatrix._results.storage.folder import Part
from torchmatrix._results.storage.record import RECORD

_SEARCH_DEPTH = 4


def column_folders(path: Path, depth: int = _SEARCH_DEPTH) -> list[Path]:
    """CI systems unpack each job's results into a folder of its own. A rerun within results stays apart."""
    if (path / RECORD).exists():
        return [path]
    if found := sorted(record.parent for record in path.glob(f"columns/*/{RECORD}")):
        return found
    children = sorted(path.glob("*/")) if depth else []
    return [column for child in children for column in column_folders(child, depth - 1)]


def _natural(column: Column) -> list[tuple[int, str]]:
    return [(int(piece), "") if piece.isdigit() else (0, piece) for piece in re.findall(r"\d{1,18}|\D+", column.id)]


def _mark_stale(parts: Sequence[Part]) -> None:
    """The newest run in a results folder says what is current."""
    columns = [part.column for part in parts if part.column.started]
    if columns:
        newest = max(columns, key=lambda column: column.started)
        for column in columns:
            column.stale = (column.source, column.selection) != (newest.source, newest.selection)


def _join(parts: Sequence[Part]) -> list[Column]:
    """Shards join up. Two whole columns with one id stay two."""
    groups: dict[tuple[str, int], list[Part]] = defaultdict(list)
    for number, part in enumerate(parts):
        groups[part.column.id, number if part.shard[1] == 1 else -1].append(part)
    return [shards.join(group) for group in groups.values()]


def _read_parts(path: Path) -> list[Part]:
    by_results_folder: dict[Path, list[Part]] = defaultdict(list)
    for found in column_folders(path):
        by_results_folder[found.parent].append(folder.read(found))
    for parts in by_results_folder.values():
        _mark_stale(parts)
    return sorted(
        (part for parts in by_results_folder.values() for part in parts), key=lambda part: _natural(part.column)
    )


def results_folder(path: Path) -> list[Column]:
    return _join(_read_parts(path))


def own_share(folders: Sequence[Path]) -> Column:
    """What one command ran of a column. A lone shard is judged by itself, and may well hold no passing test."""
    parts = [folder.read(path) for path in folders]
    return shards.join(parts) if len(parts) > 1 else parts[0].column


def _split(argument: str) -> tuple[str, Path]:
    label, equals, rest = argument.partition("=")
    label, path = (label, Path(rest)) if equals and label and not Path(argument).exists() else ("", Path(argument))
    return label, path.parent if path.name in ("report.json", "report.html", RECORD) else path


def _file_labels(paths: Sequence[Path]) -> dict[Path, str]:
    """The shortest end of each path that tells it from the others."""
    pieces = {path: path.resolve().with_suffix("").parts for path in paths}
    labels = {}
    for path, own in pieces.items():
        others = [other for other in pieces.values() if other != own]
        size = next((n for n in range(1, len(own)) if all(other[-n:] != own[-n:] for other in others)), 1)
        labels[path] = (
            own[-2] if size == 2 and sum(other[-2:-1] == own[-2:-1] for other in others) == 0 else "/".join(own[-size:])
        )
    return labels


def load(arguments: Sequence[str], expected: Sequence[str] = ()) -> list[Column]:
    """Each argument is `PATH` or `LABEL=PATH`."""
    sources = list(dict.fromkeys(map(_split, arguments)))
    labels = _file_labels([path for label, path in sources if not label and path.is_file()])
    parts: list[Part] = []
    for label, path in sources:
        if path.is_file():
            parts.append(Part(junit_reader.read(path, label or labels[path])))
        elif found := _read_parts(path):
            several = len({part.column.id for part in found}) > 1
            for part in found if label else ():
                part.column.id = f"{label}/{part.column.id}" if several else label
            parts += found
        elif not expected:  # with --expect, a job that uploaded nothing is a column's problem
            raise UsageError(
                f"{path} holds no column folder. Give a folder that `torchmatrix run` wrote, or the JUnit files in it."
                if path.exists()
                else f"{path} does not exist."
            )
    columns = _join(parts)
    _apply_expectations(columns, expected)
    seen: Counter[str] = Counter()
    for column in columns:
        seen[column.id] += 1
        if seen[column.id] > 1:
            column.id = f"{column.id} ({seen[column.id]})"
    return columns


def _apply_expectations(columns: list[Column], expected: Sequence[str]) -> None:
    for name in dict.fromkeys(expected):
        matches = [column for column in columns if column.id == name]
        for column in matches:
            column.required = True
        if all(column.stale for column in matches):
            reason = "its results are from other source or other tests" if matches else "it has no results"
            for column in matches:
                column.id = f"{name} (stale)"
            columns.append(
                Column(name, problems=[f"this column was expected, and {reason}. Did its job run and upload?"])
            )
