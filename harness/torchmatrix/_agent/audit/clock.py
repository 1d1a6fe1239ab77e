"""Keeps the audit's own time apart from the test's."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from time import CLOCK_MONOTONIC, clock_gettime  # bound now, since a test may mock the clock

_ANNOUNCED_EVERY = 0.05
# Handing an operator to Python and back cannot be timed from Python. It is taken to be this share of the time since
# the last operator, up to a limit. The rest stays the test's, so that an endless loop of operators still times out.
_DISPATCH_SHARE = 0.9
_LONGEST_DISPATCH = 150e-6


class AuditClock:
    def __init__(self, announce: Callable[[float, bool], None]) -> None:
        """Take the function that tells the keepers of time limits the seconds so far, and whether more are coming."""
        self.seconds = 0.0
        self._announce = announce
        self._announced_seconds = 0.0
        self._is_announced_as_growing = False
        self._tests_time_at_last_dispatch = self._tests_time()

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
        seconds = self._tests_time() - self._tests_time_at_last_dispatch
        self._add(min(max(0.0, seconds) * _DISPATCH_SHARE, _LONGEST_DISPATCH))
        self._tests_time_at_last_dispatch = self._tests_time()

    def _tests_time(self) -> float:
        return clock_gettime(CLOCK_MONOTONIC) - self.seconds

    def _add(self, seconds: float) -> None:
        self.seconds += seconds
        if self._is_announced_as_growing or self.seconds - self._announced_seconds >= _ANNOUNCED_EVERY:
            self._is_announced_as_growing = False
            self._announced_seconds = self.seconds
            self._announce(self.seconds, False)
