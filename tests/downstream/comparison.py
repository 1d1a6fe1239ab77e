"""Decides whether two runs of the same tests agree."""

from collections import Counter
from dataclasses import dataclass


class CannotCompareError(Exception):
    """One side could not be run, so there is nothing to compare."""


@dataclass(frozen=True)
class Run:
    exit_status: int
    outcomes: dict[str, str]  # by test id

    @property
    def is_green(self):
        return self.exit_status == 0

    def summary(self):
        counts = Counter(self.outcomes.values())
        parts = [f"{count} {outcome}" for outcome, count in sorted(counts.items())]
        return ", ".join([*parts, f"exit {self.exit_status}"])


def find_problems(reference, harness):
    """List every reason why torchmatrix's run does not confirm that of plain pytest."""
    problems = []
    if "passed" not in reference.outcomes.values():
        problems.append("No test passes under plain pytest, so the slice shows nothing.")
    if reference.is_green != harness.is_green:
        problems.append(f"pytest exits {reference.exit_status}, and torchmatrix exits {harness.exit_status}.")
    for test in sorted(reference.outcomes.keys() | harness.outcomes.keys()):
        expected = reference.outcomes.get(test, "absent")
        actual = harness.outcomes.get(test, "absent")
        if expected != actual:
            problems.append(f"{test}: {expected} under pytest, {actual} under torchmatrix.")
    return problems
