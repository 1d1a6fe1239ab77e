"""Updates a stored column with the results of `run --failed`."""

import json
import shutil
from collections.abc import Collection
from pathlib import Path

from torchmatrix._base.text import plural, read_text
from torchmatrix._protocol.outcome import RED, Outcome
from torchmatrix._results.model import Column
from torchmatrix._results.storage import folder
from torchmatrix._results.storage.record import LAYER, LOCK, PACKAGES, RESULTS, ColumnRecord, PlanRecord
from torchmatrix._results.storage.writer import ColumnWriter

_NOTE_START = "`run --failed` "
_MOST_TESTS_NAMED = 3


def red_and_missing(column: Column) -> list[str]:
    return [test for test, result in column.results.items() if result.outcome in RED | {Outcome.MISSING}]


def update_cells(
    stored: Path, fresh: Path, dropped_unless_planned: Collection[str] = (), updated_before: Collection[str] = ()
) -> set[str]:
    """Put the fresh column's results in the place of the stored one's, and leave its other cells as they are.

    A test in `dropped_unless_planned` that the fresh column did not collect no longer exists, and loses its row.
    Return the tests that this command has updated so far, with `updated_before`.
    """
    old, new = folder.read(stored), folder.read(fresh)
    old_plan, new_plan = old.plan or PlanRecord(), new.plan or PlanRecord()
    rerun = {test for test, result in new.column.results.items() if result.outcome is not Outcome.MISSING}
    gone = set(dropped_unless_planned) - new.column.results.keys()
    replaced = rerun | gone
    lines = [line for line in _lines(stored) if _test_of(line) not in replaced]
    planned = [test for test in old_plan.tests if test not in gone]
    writer = ColumnWriter(stored, _updated_record(stored, fresh))
    updated = rerun.union(updated_before)
    writer.record.notes.append(_note_on_cells(len(updated), has_source_changed=old.column.source != new.column.source))
    writer.record.notes += _notes_on_vanished(gone.intersection(old_plan.tests))
    writer.set_plan(list(dict.fromkeys([*planned, *new_plan.tests])), old_plan.elsewhere)
    writer.write(RESULTS, "".join(f"{line}\n" for line in [*lines, *_lines(fresh)]))
    _take_over_files(stored, fresh, (PACKAGES, LOCK, LAYER))
    writer.finish()
    return updated


def replace_cells(stored: Path, fresh: Path) -> None:
    """Replace every result of a column that had to run again as a whole."""
    old, plan = folder.read(stored), folder.read(fresh).plan or PlanRecord()
    gone = set((old.plan or PlanRecord()).tests).difference(plan.tests, plan.elsewhere)
    writer = ColumnWriter(stored, _updated_record(stored, fresh))
    writer.record.notes += _notes_on_vanished(gone.intersection(red_and_missing(old.column)))
    writer.set_plan(plan.tests, plan.elsewhere)
    writer.write(RESULTS, "".join(f"{line}\n" for line in _lines(fresh)))
    _take_over_files(stored, fresh, (PACKAGES, LOCK, LAYER, folder.COVERAGE))
    writer.finish()


def _updated_record(stored: Path, fresh: Path) -> ColumnRecord:
    """Keep the source, selection and start, by which the column belongs with its neighbours and is not stale."""
    record, fresh_record = folder.read_record(stored), folder.read_record(fresh)
    notes = [note for note in [*record.notes, *fresh_record.notes] if not note.startswith(_NOTE_START)]
    facts = {**record.facts, **fresh_record.facts, "rerun_source": fresh_record.source}
    changes = {"finished": False, "problems": fresh_record.problems, "notes": list(dict.fromkeys(notes))}
    record.invocation.dependencies = fresh_record.invocation.dependencies  # they go with the packages
    return record.model_copy(update={**changes, "facts": facts})


def _note_on_cells(count: int, *, has_source_changed: bool) -> str:
    note = f"{_NOTE_START}updated {plural(count, 'cell')}."
    if has_source_changed:
        note += " The others are from before the source changed."
    return note


def _notes_on_vanished(tests: Collection[str]) -> list[str]:
    if not tests:
        return []
    names = ", ".join(sorted(tests)[:_MOST_TESTS_NAMED])
    return [f"{plural(len(tests), 'red or missing test')} no longer collected: {names}."]


def _lines(column_folder: Path) -> list[str]:
    path = column_folder / RESULTS
    if not path.exists():
        return []
    return [line for line in read_text(path, folder.LARGEST_FILE).split("\n") if line.strip()]


def _test_of(line: str) -> str:
    return str(json.loads(line)["id"])


def _take_over_files(stored: Path, fresh: Path, names: Collection[str]) -> None:
    for name in names:
        if (fresh / name).exists():
            shutil.copyfile(fresh / name, stored / name)
    if (fresh / "artifacts").is_dir():
        shutil.copytree(fresh / "artifacts", stored / "artifacts", dirs_exist_ok=True)
    append_logs(stored, fresh)


def append_logs(stored: Path, fresh: Path) -> None:
    for log in fresh.glob("*.log"):
        with (stored / log.name).open("ab") as file:
            file.write(b"\n===== run --failed =====\n" + log.read_bytes())
