"""The search itself. It knows nothing of torch or containers."""

import itertools
from collections.abc import Callable
from typing import Literal

Answer = Literal["good", "bad", "skip"]


def narrow(count: int, ask: Callable[[int, int], Answer]) -> tuple[int, int]:
    """Return the closest good and bad positions, given that 0 is good and `count - 1` is bad.

    All positions between the two were skipped. `ask` gets a position, and how many untried ones are still in question.
    """
    good = 0
    bad = count - 1
    skipped: set[int] = set()
    while untried := set(range(good + 1, bad)) - skipped:
        position = _next_position(good, bad, skipped)
        answer = ask(position, len(untried))
        if answer == "good":
            good = position
        elif answer == "bad":
            bad = position
        else:
            skipped.add(position)
    return good, bad


def _next_position(good: int, bad: int, skipped: set[int]) -> int:
    """Pick the middle of the widest stretch without a skip, since broken versions come in runs."""
    skipped_between = [position for position in skipped if good < position < bad]
    stretches = itertools.pairwise([good, *sorted(skipped_between), bad])
    low, high = max(stretches, key=lambda stretch: stretch[1] - stretch[0])
    return (low + high) // 2
