import functools
import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Any

from torchmatrix._base.errors import Exit
from torchmatrix._base.text import plural
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import GREEN, RED, Outcome

OUTCOMES = tuple(Outcome)
# An id is a folder's name.
COLUMN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@+-]{0,99}")


MISSING = Result(Outcome.MISSING, message="This test was planned, and has no result.")


@dataclass
class Column:
    id: str
    results: dict[str, Result] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    packages: dict[str, str] = field(default_factory=dict)
    not_run: bool = False
    required: bool = True  # whether not running fails the command
    require_device_use: bool = False
    stale: bool = False
    is_share: bool = False  # other shards hold the rest
    source: str = ""
    selection: dict[str, Any] = field(default_factory=dict)
    invocation: dict[str, Any] = field(default_factory=dict)
    started: str = ""

    @functools.cached_property
    def counts(self) -> dict[str, int]:
        found = Counter(result.outcome for result in self.results.values())
        return {outcome: found[outcome] for outcome in OUTCOMES if found[outcome]}

    def count(self, outcomes: Container[str]) -> int:
        return sum(number for outcome, number in self.counts.items() if outcome in outcomes)

    @functools.cached_property
    def device_use(self) -> tuple[int, int] | None:
        """How many tests used the GPU, of how many that ran."""
        if not self.facts.get("gpus") or not self.results:
            return None
        used = sum(result.used_device for result in self.results.values())
        return used, max(used, len(self.results) - self.count({"skipped", "missing"}))

    @functools.cached_property
    def reasons(self) -> list[str]:
        """Why this column cannot be green, apart from its failures."""
        if self.problems:
            return self.problems
        if missing := self.count({"missing"}):
            return [f"{plural(missing, 'planned test')} did not report a result."]
        if self.count(RED) or self.is_share:
            return []
        if not self.results:
            return ["no test was collected. Check the paths, `-k` and `-m`, and pytest's `python_files`."]
        if not self.count(GREEN):
            return ["no test passed: all were skipped or are known failures. Read the reasons in the report."]
        if self.require_device_use and self.device_use and not self.device_use[0]:
            return [
                "no test used the GPU. Take the device from the `device` fixture or TORCHMATRIX_DEVICE, "
                'or set your suite\'s own variable with `env = { NAME = "{device}" }`.'
            ]
        return []

    @property
    def status(self) -> str:
        if self.not_run:
            return "not-run"
        if self.reasons:
            return "incomplete"
        return "failed" if self.count(RED) else "passed"


def exit_status(columns: Sequence[Column]) -> Exit:
    current = [column for column in columns if not column.stale]
    if any(column.count(RED) for column in current):
        return Exit.TESTS_FAILED
    blocked = any(column.status == "incomplete" or (column.not_run and column.required) for column in current)
    return Exit.INCOMPLETE if blocked or all(column.not_run for column in current) else Exit.OK
