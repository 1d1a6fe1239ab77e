"""Finds the columns in what the user points at."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from torchmatrix._base.errors import UsageError
from torchmatrix._results.junit import reader as junit_reader
from torchmatrix._results.model import Column
from torchmatrix._results.storage import folder, shards
from torchmatrix._results.storage.folder import Part
from torchmatrix._results.storage.record import COLUMN_MARKER, PLAN, RECORD, RESULTS, STANDS_IN_FOR

_SEARCH_DEPTH = 4
_SIGNS_OF_A_COLUMN = (RESULTS, PLAN, COLUMN_MARKER)
_FILES_THAT_STAND_FOR_THEIR_FOLDER = ("report.json", "report.html", RECORD)


class Source(NamedTuple):
    label: str
    path: Path


def load(arguments: Sequence[str], expected: Sequence[str] = ()) -> list[Column]:
    """Read the columns of results folders and JUnit files. Each argument is `PATH` or `LABEL=PATH`."""
    sources = list(dict.fromkeys(map(parse_source, arguments)))
    unlabelled_files = [source.path for source in sources if not source.label and source.path.is_file()]
    parts = []
    for source in sources:
        if source.path.is_file():
            label = source.label or _label_for_file(source.path, unlabelled_files)
            parts.append(Part(junit_reader.read(source.path, label)))
            continue
        stored_parts = _read_parts(source.path)
        if not stored_parts and not expected:  # with --expect, a job that uploaded nothing is a column's problem
            raise _no_columns_error(source.path)
        if source.label:
            _apply_label(stored_parts, source.label)
        parts.extend(stored_parts)
    columns = _join_shards(parts)
    for column_id in dict.fromkeys(expected):
        _expect(columns, column_id)
    _number_repeated_ids(columns)
    return columns


def earlier_results(arguments: Sequence[str], flag: str) -> list[Column] | None:
    """Read the results that a flag names, or return None if it was not given."""
    if not any(arguments):
        return None
    columns = load(arguments)
    if not any(column.results for column in columns):
        raise UsageError(f"{flag} {' '.join(arguments)} holds no test result. Give a results folder or a JUnit file.")
    return columns


def results_folder(path: Path) -> list[Column]:
    return _join_shards(_read_parts(path))


def load_own_shards(folders: Sequence[Path]) -> Column:
    """Read what one command ran of a column. A lone shard is judged by itself, and need hold no passing test."""
    parts = [folder.read(path) for path in folders]
    if len(parts) == 1:
        return parts[0].column
    return shards.join(parts)


def column_folders(path: Path, depth: int = _SEARCH_DEPTH) -> list[Path]:
    """Find the column folders at or under a path.

    The search goes into subfolders, because CI systems unpack each job's results into a folder of its own. It stops
    at a results folder, so that a rerun inside one stays apart.
    """
    if _is_column_folder(path):
        return [path]
    columns = [child for child in _subfolders(path / "columns") if _is_column_folder(child)]
    if columns or depth == 0:
        return columns
    for child in _subfolders(path):
        columns.extend(column_folders(child, depth - 1))
    return columns


def _subfolders(path: Path) -> list[Path]:
    """List a folder's subfolders, apart from hidden ones, where a run sets earlier results aside."""
    return sorted(path.glob("[!.]*/"))


def _is_column_folder(path: Path) -> bool:
    """Recognize a column's folder, even one that lost its record: to pass it over would hide its failures."""
    if (path / RECORD).exists():
        return True
    return path.parent.name == "columns" and any((path / name).exists() for name in _SIGNS_OF_A_COLUMN)


def parse_source(argument: str) -> Source:
    """Split `LABEL=PATH`. A report file stands for its folder."""
    label, equals, path_text = argument.partition("=")
    if not equals or not label or Path(argument).exists():
        label, path_text = "", argument
    path = Path(path_text)
    if path.name in _FILES_THAT_STAND_FOR_THEIR_FOLDER:
        path = path.parent
    return Source(label, path)


def _no_columns_error(path: Path) -> UsageError:
    if not path.exists():
        return UsageError(f"{path} does not exist.")
    return UsageError(
        f"{path} holds no column folder. Give a folder that `torchmatrix run` wrote, or the JUnit files in it."
    )


def _label_for_file(path: Path, all_paths: Sequence[Path]) -> str:
    """Return the shortest end of the path that tells it from the others: `cuda` for `cuda/junit.xml`."""
    own = _path_parts(path)
    others = set(map(_path_parts, all_paths)) - {own}
    for length in range(1, len(own)):
        if any(other[-length:] == own[-length:] for other in others):
            continue
        if length == 2 and all(other[-2] != own[-2] for other in others):
            return own[-2]
        return "/".join(own[-length:])
    return own[-1]


def _path_parts(path: Path) -> tuple[str, ...]:
    return path.resolve().with_suffix("").parts


def _apply_label(parts: Sequence[Part], label: str) -> None:
    column_ids = {part.column.id for part in parts}
    for part in parts:
        if len(column_ids) > 1:
            part.column.id = f"{label}/{part.column.id}"
        else:
            part.column.id = label


def _read_parts(path: Path) -> list[Part]:
    by_results_folder: dict[Path, list[Part]] = defaultdict(list)
    for column_folder in column_folders(path):
        by_results_folder[column_folder.parent].append(folder.read(column_folder))
    parts = []
    for neighbours in by_results_folder.values():
        _mark_stale(neighbours)
        parts.extend(neighbours)
    return sorted(parts, key=_natural_order)


def _natural_order(part: Part) -> list[tuple[int, str]]:
    """Return a sort key that puts `cpu@2.9` before `cpu@2.11`."""
    key = []
    for digits, text in re.findall(r"(\d{1,18})|(\D+)", part.column.id):
        key.append((int(digits or 0), text))
    return key


def _mark_stale(parts: Sequence[Part]) -> None:
    """Mark the columns whose source or test selection differs from that of the newest run."""
    columns = [part.column for part in parts if part.column.started]
    if not columns:
        return
    newest = max(columns, key=lambda column: column.started)
    for column in columns:
        column.stale = column.source != newest.source or column.selection != newest.selection


def _join_shards(parts: Sequence[Part]) -> list[Column]:
    """Join the shards that have one id. Two whole columns with one id stay two."""
    groups = []
    shards_by_id: dict[str, list[Part]] = {}
    for part in parts:
        if shards.is_whole_column(part):
            groups.append([part])
        elif part.column.id in shards_by_id:
            shards_by_id[part.column.id].append(part)
        else:
            shards_by_id[part.column.id] = [part]
            groups.append(shards_by_id[part.column.id])
    return [shards.join(group) for group in groups]


def _expect(columns: list[Column], column_id: str) -> None:
    """Require a column. Add an incomplete one if there is no current column of that id, or standing in for it."""
    matches = [column for column in columns if column_id in (column.id, column.facts.get(STANDS_IN_FOR))]
    for column in matches:
        column.required = True
    if any(not column.stale for column in matches):
        return
    reason = "it has no results"
    for column in matches:
        column.id = f"{column.id} (stale)"
        reason = "its results are from other source or other tests"
    problem = f"this column was expected, and {reason}. Did its job run and upload?"
    columns.append(Column(column_id, problems=[problem]))


def _number_repeated_ids(columns: Sequence[Column]) -> None:
    times_seen: Counter[str] = Counter()
    for column in columns:
        times_seen[column.id] += 1
        if times_seen[column.id] > 1:
            column.id = f"{column.id} ({times_seen[column.id]})"
