"""A column's results, and what they amount to."""

import functools
import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import TypeAdapter, ValidationError

from torchmatrix._base.errors import Exit
from torchmatrix._base.text import plural
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.coverage import FileCoverage
from torchmatrix._protocol.kernels import REACHED_END
from torchmatrix._protocol.outcome import GREEN, RED, Outcome
from torchmatrix._protocol.target import Target

# A column's id is also the name of its folder.
COLUMN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@+-]{0,99}")
MISSING = Result(Outcome.MISSING, message="This test was planned, and has no result.")


class Status(StrEnum):
    """What a whole column amounts to. The values are what is stored."""

    PASSED = "passed"
    FITS = "fits"  # it ran as a target: a test fits, and none is red
    FAILED = "failed"
    INCOMPLETE = "incomplete"
    NOT_RUN = "not-run"


@functools.cache
def _target_reader() -> TypeAdapter[Target]:
    return TypeAdapter(Target)


class DeviceUse(NamedTuple):
    tests_that_used_it: int
    tests_that_ran: int


class KernelChecks(NamedTuple):
    """How much a target's column has checked."""

    tests_that_launched: int  # a kernel
    tests_that_reached_their_end: int  # of those
    kernels: int  # functions
    forms: int  # compiled forms of them, one for each set of constants, config and types
    triton: str  # the package and its version


@dataclass
class Column:
    """One stack's results on one device. Fill it in first: the counts and reasons are worked out only once."""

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
    coverage: dict[str, FileCoverage] = field(default_factory=dict)  # by path
    logs: list[Path] = field(default_factory=list)  # of all its shards; none is empty

    @functools.cached_property
    def counts(self) -> dict[Outcome, int]:
        """Count the tests of each outcome that occurs, in the order in which reports list them."""
        tally = Counter(result.outcome for result in self.results.values())
        return {outcome: tally[outcome] for outcome in Outcome if tally[outcome]}

    def count(self, outcomes: Container[Outcome]) -> int:
        return sum(number for outcome, number in self.counts.items() if outcome in outcomes)

    @functools.cached_property
    def target(self) -> Target | None:
        """The absent GPU that the column ran as, or None if it ran on a real device."""
        try:
            return _target_reader().validate_python(self.facts["target"])
        except (KeyError, ValidationError):
            return None

    @functools.cached_property
    def kernel_checks(self) -> KernelChecks | None:
        """Count what was checked. Return None for a real device, and where no result names a kernel."""
        launching = [result for result in self.results.values() if result.kernels]
        if not self.target or not launching:
            return None
        kernels, forms = set(), set()
        for result in launching:
            for kernel in result.kernels:
                kernels.add((kernel.name, kernel.source))
                forms.add((kernel.name, kernel.source, kernel.constants, kernel.config, kernel.signature))
        finished = [result for result in launching if result.measurements.get(REACHED_END)]
        triton = str(self.facts.get("triton") or "")
        return KernelChecks(len(launching), len(finished), len(kernels), len(forms), triton)

    @functools.cached_property
    def device_use(self) -> DeviceUse | None:
        """Count the tests that used the GPU. Return None if the column has no GPU or no results."""
        if self.target or not self.facts.get("gpus") or not self.results:
            return None
        used = sum(result.used_device for result in self.results.values())
        ran = len(self.results) - self.count({Outcome.SKIPPED, Outcome.MISSING})
        return DeviceUse(used, max(used, ran))  # a test may use the GPU and then skip

    @functools.cached_property
    def reasons(self) -> list[str]:
        """Say why this column cannot be green, apart from its failures."""
        if self.problems:
            return self.problems
        if missing := self.count({Outcome.MISSING}):
            return [f"{plural(missing, 'planned test')} did not report a result."]
        if self.count(RED) or self.is_share:
            return []
        if not self.results:
            return ["no test was collected. Check the paths, `-k` and `-m`, and pytest's `python_files`."]
        if self.target and not self.count({Outcome.FITS}):
            return [
                f"no test fits {self.target.arch}: each was skipped or is a known failure. Read the reasons in the "
                "report. Only tests that launch Triton kernels are checked; `--device cpu` runs the others."
            ]
        if not self.count(GREEN | {Outcome.FITS}):
            return ["no test passed: all were skipped or are known failures. Read the reasons in the report."]
        if self.require_device_use and self.device_use and not self.device_use.tests_that_used_it:
            return [
                "no test used the GPU. Take the device from the `device` fixture or TORCHMATRIX_DEVICE, "
                'or set your suite\'s own variable with `env = { NAME = "{device}" }`.'
            ]
        return []

    @property
    def status(self) -> Status:
        if self.not_run:
            return Status.NOT_RUN
        if self.reasons:
            return Status.INCOMPLETE
        if self.count(RED):
            return Status.FAILED
        if self.target or (self.count({Outcome.FITS}) and not self.count(GREEN)):
            return Status.FITS
        return Status.PASSED

    @property
    def leaves_run_incomplete(self) -> bool:
        """Tell whether the command must fail for what this column did not do."""
        if self.status is Status.NOT_RUN:
            return self.required
        return self.status is Status.INCOMPLETE


def current_columns(columns: Sequence[Column]) -> list[Column]:
    return [column for column in columns if not column.stale]


def exit_status(columns: Sequence[Column]) -> Exit:
    current = current_columns(columns)
    if any(column.count(RED) for column in current):
        return Exit.TESTS_FAILED
    if any(column.leaves_run_incomplete for column in current):
        return Exit.INCOMPLETE
    if all(column.not_run for column in current):
        return Exit.INCOMPLETE
    return Exit.OK
