"""Every outcome that a test can have, and what each one counts as."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class Colour(Enum):
    GREEN = "green"
    NEUTRAL = "neutral"
    INCOMPLETE = "incomplete"
    RED = "red"


class JunitForm(Enum):
    PASS = "pass"
    SKIPPED = "skipped"
    FAILURE = "failure"
    ERROR = "error"


class Outcome(str, Enum):
    """The members are in the order in which reports list them. Their values are what is stored."""

    FAILED = "failed"
    ERROR = "error"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    MISSING = "missing"
    XFAILED = "xfailed"
    FLAKY = "flaky"
    XPASSED = "xpassed"
    SKIPPED = "skipped"
    FITS = "fits"
    PASSED = "passed"

    def __str__(self) -> str:
        return str(self.value)

    @property
    def colour(self) -> Colour:
        return _TRAITS[self].colour

    @property
    def severity(self) -> int:
        """Of two results for one test, the one with the higher severity is kept."""
        return _TRAITS[self].severity

    @property
    def label(self) -> str:
        """The word in a report's cell, so that nothing is told by colour alone."""
        return _TRAITS[self].label

    @property
    def junit_form(self) -> JunitForm:
        return _TRAITS[self].junit_form


class _Traits(NamedTuple):
    colour: Colour
    severity: int
    label: str
    junit_form: JunitForm


_TRAITS = {
    Outcome.CRASHED: _Traits(Colour.RED, 10, "CRASH", JunitForm.ERROR),
    Outcome.TIMEOUT: _Traits(Colour.RED, 9, "TIMEOUT", JunitForm.ERROR),
    Outcome.ERROR: _Traits(Colour.RED, 8, "ERROR", JunitForm.ERROR),
    Outcome.FAILED: _Traits(Colour.RED, 7, "FAIL", JunitForm.FAILURE),
    Outcome.MISSING: _Traits(Colour.INCOMPLETE, 6, "MISSING", JunitForm.ERROR),
    Outcome.FLAKY: _Traits(Colour.GREEN, 5, "flaky", JunitForm.PASS),
    Outcome.XFAILED: _Traits(Colour.NEUTRAL, 4, "known", JunitForm.SKIPPED),
    Outcome.XPASSED: _Traits(Colour.GREEN, 3, "now passes", JunitForm.PASS),
    Outcome.PASSED: _Traits(Colour.GREEN, 2, "pass", JunitForm.PASS),
    Outcome.FITS: _Traits(Colour.NEUTRAL, 1, "fits", JunitForm.SKIPPED),
    Outcome.SKIPPED: _Traits(Colour.NEUTRAL, 0, "skip", JunitForm.SKIPPED),
}

RED = frozenset(outcome for outcome in Outcome if outcome.colour is Colour.RED)
GREEN = frozenset(outcome for outcome in Outcome if outcome.colour is Colour.GREEN)
