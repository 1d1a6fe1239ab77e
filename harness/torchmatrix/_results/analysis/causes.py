"""Groups the failures that have one cause."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import RED, Outcome
from torchmatrix._results.analysis import advice
from torchmatrix._results.analysis.rows import Row
from torchmatrix._results.model import Column
from torchmatrix._vendors import device_words

FAILING = RED | {Outcome.XFAILED}

_ANY_DEVICE = "|".join(device_words())
# What differs between two messages of one cause, and what stands for it. The order matters.
_PARTICULARS = {
    r"0x[0-9a-fA-F]+": "ADDRESS",
    r"(?<![\w.])/[\w.@+/-]+": "PATH",
    rf"\b({_ANY_DEVICE}|{_ANY_DEVICE.upper()})(:\d+)?\b": "DEVICE",
    r"\b(torch\.)?(b?float|u?int|complex)\d+\b": "DTYPE",
    r"(?<![A-Za-z\d_])-?\d+(\.\d+)?(e[+-]?\d+)?( ?([KMGT]i?B|bytes))?|\b(nan|inf)\b": "N",
    r"\b(s|u|buf|arg|tmp)\d+(_\d+)?\b": r"\1N",  # the names that Inductor generates
    r"\{[^{}]*\}": "{}",  # sets and dictionaries of a graph's nodes
    r"(?<=[a-z_])_\d+\b": "",  # the number of a graph's node
    r"[(\[](N,? ?)*[)\]]": "[N]",  # shapes
}
_MODULE_OF_EXCEPTION = re.compile(r"^(?:\w+\.)+(?=[A-Z]\w*:)")
_HEADLINE_LIMIT = 300


class Place(NamedTuple):
    """Where a cell is in the matrix."""

    row: int
    column: int


@dataclass
class Cause:
    message: str  # of the first failure
    frame: str = ""
    advice: str = ""
    link: str = ""
    known: bool = False
    cells: list[Place] = field(default_factory=list)

    @property
    def rows(self) -> list[int]:
        return sorted({place.row for place in self.cells})

    @property
    def columns(self) -> list[int]:
        return sorted({place.column for place in self.cells})


class _Signature(NamedTuple):
    """What all failures of one cause have in common."""

    known: bool
    text: str
    frame: str = ""
    link: str = ""


def find(columns: Sequence[Column], rows: Sequence[Row], counted_columns: Sequence[int]) -> list[Cause]:
    """Group the counted columns' failures. New causes come before known ones, and large ones before small ones."""
    causes: dict[_Signature, Cause] = {}
    first_messages = {}
    for row_number, row in enumerate(rows):
        if row.verdict is None:  # it fails nowhere
            continue
        for column_number in counted_columns:
            cell = row.cells[column_number]
            if cell is None or cell.outcome not in FAILING:
                continue
            signature = _signature(cell)
            if signature not in causes:
                causes[signature] = _new_cause(cell)
                first_messages[signature] = cell.message
            causes[signature].cells.append(Place(row_number, column_number))
    for signature, cause in causes.items():
        if not cause.known:
            affected_columns = [columns[number] for number in cause.columns]
            cause.advice = advice.for_failure(first_messages[signature], affected_columns)
    return sorted(causes.values(), key=lambda cause: (cause.known, -len(cause.cells)))


def headline(message: str) -> str:
    """Return a message's first line, with the next if the first only announces it."""
    message = _MODULE_OF_EXCEPTION.sub("", message)  # it moves between releases
    lines = [line.strip() for line in message[:2000].splitlines() if line.strip()]
    if not lines:
        return "(no message)"
    text = lines[0]
    if text.endswith(":") and len(text) < 100:
        text = " ".join(lines[:2])
    return text[:_HEADLINE_LIMIT]


@functools.lru_cache(maxsize=8192)
def normalize_message(text: str) -> str:
    """Put placeholders for a message's numbers, paths, devices and dtypes."""
    for pattern, placeholder in _PARTICULARS.items():
        text = re.sub(pattern, placeholder, text)
    return text


def _signature(result: Result) -> _Signature:
    is_known = result.outcome is Outcome.XFAILED
    if is_known and result.note:
        return _Signature(is_known, result.note, link=result.link)
    text = headline(result.message)
    if out_of_memory := advice.find_out_of_memory(text):
        # Which allocation fails is chance, and the rest of the message is a list of figures and processes.
        return _Signature(is_known, normalize_message(text[: out_of_memory.end()]))
    return _Signature(is_known, normalize_message(text), result.frame)


def _new_cause(result: Result) -> Cause:
    if result.outcome is Outcome.XFAILED:
        return Cause(result.note or headline(result.message), link=result.link, known=True)
    return Cause(headline(result.message), result.frame)
