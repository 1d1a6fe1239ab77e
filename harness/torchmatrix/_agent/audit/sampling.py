"""Chooses the calls to check, so that a long test finishes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable

_ELEMENTS_CHECKED_IN_FULL = 2**26
# A check has a fixed cost too. This makes the budget last for 16,384 small calls.
_LEAST_ELEMENTS_OF_A_CALL = 2**12
_SECOND_LOOKS = 4


class Sampler:
    """Takes every call until a budget is spent, and then the 1st, 2nd, 4th, 8th and so on of each kind."""

    def __init__(self) -> None:
        self._budget = _ELEMENTS_CHECKED_IN_FULL
        self._calls: Counter[Hashable] = Counter()
        self._second_looks: Counter[Hashable] = Counter()

    def takes(self, kind: Hashable, elements: int) -> bool:
        if self._budget > 0:
            self._budget -= max(elements, _LEAST_ELEMENTS_OF_A_CALL)
            self._calls[kind] += 1
            return True
        return self.takes_rarely(kind)

    def takes_rarely(self, kind: Hashable) -> bool:
        self._calls[kind] += 1
        count = self._calls[kind]
        return count & (count - 1) == 0

    def takes_after_all(self, kind: Hashable) -> bool:
        """Say whether to check a call that was passed over, and then gave a NaN or an infinity."""
        self._second_looks[kind] += 1
        return self._second_looks[kind] <= _SECOND_LOOKS
