"""Keeps the audit's own time apart from the test's."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from time import CLOCK_MONOTONIC, clock_gettime  # bound now, since a test may mock the clock

_ANNOUNCED_EVERY = 0.05
# What torch spends on handing an operator to Python and back, which no timer in Python can see.
_DISPATCH_SECONDS = 50e-6


class AuditClock:
    def __init__(self, announce: Callable[[float, bool], None]) -> None:
        """Take the function that tells the keepers of time limits the seconds so far, and whether more are coming."""
        self.seconds = 0.0
        self._announce = announce
        self._announced_seconds = 0.0
        self._is_announced_as_growing = False

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        start = clock_gettime(CLOCK_MONOTONIC)
        try:
            yield
        finally:
            self._add(clock_gettime(CLOCK_MONOTONIC) - start)

    def expect_long_check(self) -> None:
        """Stop the test's time limits until the present `running` block ends."""
        if not self._is_announced_as_growing:
            self._is_announced_as_growing = True
            self._announce(self.seconds, True)

    def count_dispatch(self) -> None:
        self._add(_DISPATCH_SECONDS)

    def _add(self, seconds: float) -> None:
        self.seconds += seconds
        if self._is_announced_as_growing or self.seconds - self._announced_seconds >= _ANNOUNCED_EVERY:
            self._is_announced_as_growing = False
            self._announced_seconds = self.seconds
            self._announce(self.seconds, False)
