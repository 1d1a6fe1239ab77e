"""Says which of a project's dependencies differ between columns, and what forced each."""

from collections.abc import Sequence

from torchmatrix._base.text import plural
from torchmatrix._results.model import Column

_MOST_NOTES = 8
_NOT_FORCED = (
    "No stack is known to force that. Columns that are resolved on different machines, or before and after "
    "`torchmatrix lock`, can get different releases: pin it to keep them alike."
)


def differing_dependencies(columns: Sequence[Column]) -> list[str]:
    """Write a note for each package. Columns whose axis values ask for other packages are not compared."""
    groups: dict[str, list[Column]] = {}
    for column in columns:
        groups.setdefault(column.invocation.get("dependency_axes", ""), []).append(column)
    notes = []
    for group in groups.values():
        for name in _dependency_names(group):
            if note := _note_on(name, group):
                notes.append(note)
    if len(notes) > _MOST_NOTES:
        rest = plural(len(notes) - _MOST_NOTES, "more package")
        return [*notes[:_MOST_NOTES], f"Versions differ for {rest}: compare the columns' packages."]
    return notes


def _dependency_names(columns: Sequence[Column]) -> list[str]:
    names: set[str] = set()
    for column in columns:
        names.update(_reasons(column))
    return sorted(names)


def _reasons(column: Column) -> dict[str, str]:
    reasons: dict[str, str] = column.invocation.get("dependencies", {})
    return reasons


def _note_on(name: str, columns: Sequence[Column]) -> str:
    """Describe how one package differs. Return nothing if it does not."""
    by_version: dict[str, list[Column]] = {}
    all_reasons = set()
    for column in columns:
        if name in _reasons(column) and name in column.packages:
            by_version.setdefault(column.packages[name].partition("+")[0], []).append(column)
            all_reasons.add(_reasons(column)[name])
    if len(by_version) < 2:
        return ""
    is_explained = len(all_reasons) > 1  # what holds for every column explains no difference
    phrases = []
    for version, its_columns in by_version.items():
        phrase = f"{version} on {', '.join(column.id for column in its_columns)}"
        reasons = {_reasons(column)[name] for column in its_columns} - {""}
        if reasons and is_explained:
            phrase += f" ({'; '.join(sorted(reasons))})"
        phrases.append(phrase)
    note = f"{name} differs: {', and '.join(phrases)}."
    if is_explained:
        return note
    return f"{note} {_NOT_FORCED}"
