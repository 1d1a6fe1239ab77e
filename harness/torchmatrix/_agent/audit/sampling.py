"""Chooses the calls to check, so that a long test finishes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

_ELEMENTS_CHECKED_IN_FULL = 2**26
_ELEMENTS_OF_SPOT_CHECKS = 2**29
# A check has a fixed cost too.
_MOST_CALLS = 2**14
_SECOND_LOOKS = 4


class Sampler:
    """Takes every call until a budget is spent, and then the 1st, 2nd, 4th, 8th and so on of each kind.

    The calls between those get a spot check of a few rows, until a second budget is spent.
    """

    def __init__(self) -> None:
        self._calls_left = _MOST_CALLS
        self._elements_left = _ELEMENTS_CHECKED_IN_FULL
        self._elements_left_for_spot_checks = _ELEMENTS_OF_SPOT_CHECKS
        self._calls: Counter[Hashable] = Counter()
        self._second_looks: Counter[Hashable] = Counter()

    def takes(self, kind: Hashable, elements: int) -> bool:
        if self._calls_left > 0 and self._elements_left > 0:
            self._calls_left -= 1
            self._elements_left -= elements
            self._calls[kind] += 1
            return True
        return self.takes_rarely(kind)

    def takes_rarely(self, kind: Hashable) -> bool:
        self._calls[kind] += 1
        return _is_power_of_two(self._calls[kind])

    @property
    def is_spent(self) -> bool:
        return self._calls_left <= 0

    def passes_over(self, kind: Hashable) -> bool:
        """Count a call that `takes_rarely` would not take. Leave any other for it to count."""
        if _is_power_of_two(self._calls[kind] + 1):
            return False
        self._calls[kind] += 1
        return True

    @property
    def takes_spot_checks(self) -> bool:
        return self._calls_left > 0 and self._elements_left_for_spot_checks > 0

    def count_spot_check(self, elements: int) -> None:
        self._calls_left -= 1
        self._elements_left_for_spot_checks -= elements

    def takes_after_all(self, kind: Hashable) -> bool:
        """Say whether to check a call that was passed over, and then looked wrong."""
        self._second_looks[kind] += 1
        return self._second_looks[kind] <= _SECOND_LOOKS


def _is_power_of_two(count: int) -> bool:
    return count & (count - 1) == 0
