"""The lines of results.jsonl. Each is one attempt's result, in the order in which they arrived."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pydantic import Field

from torchmatrix._protocol.attempts import USED_DEVICE, Attempt, Failure, Result
from torchmatrix._protocol.decision import decide
from torchmatrix._protocol.kernels import Kernel
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._protocol.suspects import Suspect
from torchmatrix._results.storage.record import Stored


class _Line(Stored):
    id: str
    outcome: Outcome
    attempt: int = 0  # release 0.1.0 did not number them
    duration: float = Field(0.0, ge=0, lt=1e9)
    message: str = ""
    details: str = ""
    output: str = ""
    frame: str = ""
    script: str = ""
    note: str = ""
    link: str = ""
    used_device: bool = False
    measurements: dict[str, float] = Field(default_factory=dict)
    kernels: tuple[Kernel, ...] = ()
    suspects: tuple[Suspect, ...] = ()


class StoredResults(NamedTuple):
    results: dict[str, Result]
    damaged_lines: int


def to_line(attempt: Attempt) -> str:
    fields: dict[str, object] = {"id": attempt.test, "attempt": attempt.number}
    for name, value in decide([attempt])._asdict().items():
        if value:
            fields[name] = value
    return json.dumps(fields, default=vars)


def from_lines(lines: Iterable[str]) -> StoredResults:
    """Return each test's result, from all its attempts."""
    attempts_by_test: dict[str, list[Attempt]] = defaultdict(list)
    damaged_lines = 0
    for text in filter(str.strip, lines):
        try:
            line = _Line.model_validate(json.loads(text))
        except (ValueError, RecursionError):
            damaged_lines += 1
            continue
        attempts = attempts_by_test[line.id]
        attempts.append(_as_attempt(line, line.attempt or len(attempts) + 1))
    return StoredResults({test: decide(attempts) for test, attempts in attempts_by_test.items()}, damaged_lines)


def _as_attempt(line: _Line, number: int) -> Attempt:
    failures: tuple[Failure, ...] = ()
    if line.message or line.details or line.frame:
        failures = (Failure(line.outcome, line.message, line.details, line.frame),)
    return Attempt(
        line.id,
        line.outcome,
        number,
        failures,
        note=line.note,
        link=line.link,
        output=line.output,
        script=line.script,
        duration=line.duration,
        measurements={USED_DEVICE: line.used_device, **line.measurements},
        kernels=line.kernels,
        suspects=line.suspects,
    )
