"""report.json. docs/report.schema.json describes it."""

import json
from typing import Any, TextIO

from torchmatrix import __version__
from torchmatrix._results.analysis import rerun
from torchmatrix._results.analysis.matrix import Matrix
from torchmatrix._results.model import Column, exit_status

FORMAT = 1


def _column(column: Column) -> dict[str, Any]:
    use = column.device_use
    return {
        "id": column.id,
        "status": column.status,
        "counts": column.counts,
        "reason": "\n".join(column.reasons),
        "stale": column.stale,
        "used_device": {"tests": use[0], "of": use[1]} if use else None,
        "facts": column.facts,
        "packages": column.packages,
    }


def _test(matrix: Matrix, number: int) -> dict[str, Any]:
    row = matrix.rows[number]
    results = {}
    for index, cell in enumerate(row.cells):
        if cell is None:
            continue
        entry: dict[str, Any] = {"outcome": cell.outcome, "duration": round(cell.duration, 3)}
        if row.real_ids:
            entry["id"] = row.real_ids[index]
        if cell.outcome != "passed":
            texts = {key: getattr(cell, key) for key in ("details", "output", "script", "note", "link")}
            texts["rerun"] = (
                rerun.command(matrix.columns[index], row.real_id(index)) if cell.outcome != "skipped" else ""
            )
            entry |= {"message": cell.message, **{key: text for key, text in texts.items() if text}}
        results[matrix.columns[index].id] = entry
    verdict = matrix.verdicts.get(number)
    return {"id": row.id, "results": results, **({"verdict": vars(verdict)} if verdict else {})}


def write(matrix: Matrix, file: TextIO) -> None:
    head = {
        "version": FORMAT,
        "torchmatrix": __version__,
        "exit_status": exit_status(matrix.columns),
        "columns": [_column(column) for column in matrix.columns],
        "notes": matrix.notes,
        "causes": [
            {
                **{key: getattr(cause, key) for key in ("message", "frame", "advice", "link", "known")},
                "columns": [matrix.columns[index].id for index in sorted({column for _, column in cause.cells})],
                "tests": [matrix.rows[row].id for row in dict.fromkeys(row for row, _ in cause.cells)],
            }
            for cause in matrix.causes
        ],
        "baseline": None
        if matrix.changes is None
        else [{"column": c.column, "baseline": c.baseline, **c.tests, "packages": c.packages} for c in matrix.changes],
    }
    # One test at a time, so that the whole document is never in memory.
    file.write(json.dumps(head, indent=1).removesuffix("\n}") + ',\n "tests": [')
    for number in range(len(matrix.rows)):
        file.write(f"{',' if number else ''}\n  {json.dumps(_test(matrix, number))}")
    file.write("\n ]\n}\n")
