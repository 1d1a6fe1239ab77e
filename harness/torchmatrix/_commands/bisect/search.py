"""The search itself. It knows nothing of torch or containers."""

import itertools
from collections.abc import Callable
from typing import Literal

Answer = Literal["good", "bad", "skip"]


def narrow(count: int, ask: Callable[[int, int], Answer]) -> tuple[int, int]:
    """Position 0 is good and `count - 1` is bad. Returns the closest good and bad ones; all between were skipped.

    `ask` gets a position, and how many untried ones are still in question.
    """
    good, bad = 0, count - 1
    skipped: set[int] = set()
    while untried := [position for position in range(good + 1, bad) if position not in skipped]:
        position = _next_try(good, bad, skipped)
        answer = ask(position, len(untried))
        if answer == "good":
            good = position
        elif answer == "bad":
            bad = position
        else:
            skipped.add(position)
    return good, bad


def _next_try(good: int, bad: int, skipped: set[int]) -> int:
    """The middle of the widest stretch without a skip: broken versions come in runs."""
    marks = sorted({good, bad, *(position for position in skipped if good < position < bad)})
    low, high = max(itertools.pairwise(marks), key=lambda pair: pair[1] - pair[0])
    return (low + high) // 2
