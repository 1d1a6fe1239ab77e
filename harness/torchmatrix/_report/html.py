"""report.html: one file that works offline. The summary is plain HTML, and a script draws the grid from data."""

import base64
import gzip
import hashlib
import json
from pathlib import Path
from typing import Any

import jinja2

from torchmatrix._protocol.attempts import WORKER_ROW, Result
from torchmatrix._protocol.text import capped, printable
from torchmatrix._report import words
from torchmatrix._results.analysis import rerun
from torchmatrix._results.analysis.matrix import AGREED, UNEVEN, Matrix
from torchmatrix._results.model import OUTCOMES, Column, exit_status

_PAGE = Path(__file__).with_name("page")
_PLAIN_DATA_LIMIT = 2_000_000  # beyond this the data is compressed
_TEXT_BUDGET = 12_000_000  # characters of tracebacks and output, spent on the top rows first
_CAUSES_SHOWN = 100
_CUT = "[Left out to keep this page small. See the column's folder, or report.json.]"
_CODES = {outcome: str(index) for index, outcome in enumerate(OUTCOMES)}
_FACT_ORDER = (
    "vendor",
    "torch",
    "build",
    "triton",
    "xformers",
    "python",
    "device",
    "arch",
    "driver",
    "runtime",
    "lock",
)


class _Texts:
    """Each distinct text is stored once."""

    def __init__(self) -> None:
        self.numbers = {"": 0}
        self._spent = 0

    def add(self, text: str, *, essential: bool = False) -> int:
        if text not in self.numbers:
            if self._spent > _TEXT_BUDGET:
                text = capped(text, 200) if essential and self._spent < 2 * _TEXT_BUDGET else _CUT
            self._spent += 0 if text in self.numbers else len(text)
        return self.numbers.setdefault(text, len(self.numbers))

    def of(self, cell: Result) -> list[int]:
        return [
            self.add(cell.message, essential=True),
            *map(self.add, (cell.details, cell.output, cell.script, cell.note, cell.link)),
        ]


def _data(matrix: Matrix) -> dict[str, Any]:
    texts, rows = _Texts(), matrix.rows
    verdicts = {verdict: number for number, verdict in enumerate(dict.fromkeys(matrix.verdicts.values()))}
    cells = {
        f"{number},{index}": texts.of(cell)
        for number, row in enumerate(rows)
        for index, cell in enumerate(row.cells)
        if cell and cell.outcome != "passed"
    }
    return {
        "outcomeNames": OUTCOMES,
        "labels": [words.LABELS[outcome] for outcome in OUTCOMES],
        "workerRow": WORKER_ROW,
        "columns": [
            {
                "id": column.id,
                "stale": column.stale,
                "rerun": rerun.command_parts(column),
                "outcomes": "".join(_CODES[cell.outcome] if (cell := row.cells[index]) else "-" for row in rows),
                "milliseconds": [round(cell.duration * 1000) if (cell := row.cells[index]) else 0 for row in rows],
            }
            for index, column in enumerate(matrix.columns)
        ],
        "ids": [row.id for row in rows],
        "realIds": {number: row.real_ids for number, row in enumerate(rows) if row.real_ids},
        "notable": sum(rank < UNEVEN for rank in matrix.ranks),
        "uneven": sum(rank < AGREED for rank in matrix.ranks),
        "verdicts": [vars(verdict) for verdict in verdicts],
        "verdictOf": {number: verdicts[verdict] for number, verdict in matrix.verdicts.items()},
        "causeRows": [sorted({row for row, _ in cause.cells}) for cause in matrix.causes[:_CAUSES_SHOWN]],
        "cells": cells,
        "texts": list(texts.numbers),
    }


def _side_by_side(tables: list[dict[str, str]]) -> list[tuple[str, list[str], bool]]:
    rows = [
        (name, [table.get(name, "") for table in tables])
        for name in dict.fromkeys(name for table in tables for name in table)
    ]
    return [(name, values, len(set(values)) > 1) for name, values in rows]


def _facts(column: Column) -> dict[str, str]:
    facts = {**dict.fromkeys(_FACT_ORDER), **column.facts, "device": words.device(column), "gpus": None}
    return {name.replace("_", " "): str(value) for name, value in facts.items() if value not in (None, "")}


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def render(matrix: Matrix) -> str:
    data = json.dumps(_data(matrix), separators=(",", ":"))
    packed = len(data) > _PLAIN_DATA_LIMIT
    style, script = ((_PAGE / name).read_text(encoding="utf-8") for name in ("page.css", "page.js"))
    described = [column for column in matrix.columns if column.facts]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html").render(
        matrix=matrix,
        words=words,
        state=exit_status(matrix.columns).name.lower(),
        causes=matrix.causes[:_CAUSES_SHOWN],
        described=described,
        facts=_side_by_side([_facts(column) for column in described]),
        packages=sorted(_side_by_side([column.packages for column in described]), key=lambda row: (not row[2], row[0])),
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}",
        style=style,
        script=script,
        packed=packed,
        data=base64.b64encode(gzip.compress(data.encode(), 4, mtime=0)).decode()
        if packed
        else data.replace("<", "\\u003c"),
    )
    return printable(page)
