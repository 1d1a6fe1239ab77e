"""What the audit has found in the test that is running."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from ..._protocol import measurements
from ..._protocol.attempts import Attempt
from ..._protocol.suspects import Suspect
from .clock import AuditClock
from .sampling import Sampler

# The name of the function through which each operator enters the audit.
ENTRY_FUNCTION = "_enter_audit"
_MOST_SUSPECTS = 10
_LONGEST_REASON = 120


class CannotCheckError(Exception):
    """The message says why, and ends the sentence "It was not checked, since"."""


class Findings:
    def __init__(self, clock: AuditClock) -> None:
        self.clock = clock
        self.sampler = Sampler()
        self.is_open = True
        self.has_used_device_memory = False
        self.postponed: list[Callable[[], None]] = []  # what has to wait until the test's function has returned
        self._counts: Counter[str] = Counter()
        self._errors: dict[str, float] = {}
        self._suspects: dict[tuple[str, str], Suspect] = {}

    def count(self, measurement: str) -> None:
        self._counts[measurement] += 1

    def add_checked(self, operator: str, error: float) -> None:
        self.count(measurements.CHECKED)
        self._errors[operator] = max(error, self._errors.get(operator, 0.0))

    def add_unchecked(self, operator: str, error: Exception) -> None:
        reason = str(error)
        if not isinstance(error, CannotCheckError):  # its message may differ with each call, and quote the test's data
            reason = f"its reference raised {type(error).__name__}"
        self.count(f"{measurements.UNCHECKED}{operator}: {reason[:_LONGEST_REASON]}")

    def add_suspect(self, operator: str, stage: str, error: float, describe: Callable[[], Suspect]) -> None:
        """Count a wrong call. Describe it if it is the operator's first, or far worse than the one that was kept."""
        earlier = self._suspects.get((operator, stage))
        if earlier is None:
            self._suspects[operator, stage] = describe()
        elif error > 2 * earlier.error:
            self._suspects[operator, stage] = replace(describe(), calls=earlier.calls + 1)
        else:
            self._suspects[operator, stage] = replace(earlier, calls=earlier.calls + 1)

    @property
    def suspects(self) -> list[Suspect]:
        """Return the worst first. Of two that are equally wrong, the one that ran earlier comes first."""
        return sorted(self._suspects.values(), key=lambda suspect: -suspect.error)[:_MOST_SUSPECTS]

    def add_to(self, attempt: Attempt) -> Attempt:
        values = {**attempt.measurements, **self._counts, measurements.AUDIT_SECONDS: round(self.clock.seconds, 3)}
        for operator, error in self._errors.items():
            values[measurements.ERROR + operator] = rounded(error)
        if self.has_used_device_memory:
            values.pop(measurements.PEAK_MEMORY, None)
        duration = max(0.0, attempt.duration - self.clock.seconds)
        return replace(attempt, duration=duration, measurements=values, suspects=tuple(self.suspects))


class _Process:
    findings = Findings(AuditClock(lambda seconds, is_growing: None))
    findings.is_open = False


def begin(clock: AuditClock) -> Findings:
    _Process.findings = Findings(clock)
    return _Process.findings


def current() -> Findings:
    """Return the findings of the test that is running, or of the last one, which are closed."""
    return _Process.findings


def rounded(error: float) -> float:
    return float(f"{error:.3g}")
