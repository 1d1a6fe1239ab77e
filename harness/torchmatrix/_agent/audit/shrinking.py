"""Finds a short part of a sequence that still shows a fault. Each try is slow, and a short one is quicker."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

_Item = TypeVar("_Item")
_LONGEST_FOR_SINGLE_REMOVALS = 12


def shrink(items: list[_Item], shows_fault: Callable[[list[_Item]], bool]) -> list[_Item]:
    """Return the items that matter, in order. All of them together are taken to show the fault."""
    while len(items) > 1:
        middle = len(items) // 2
        if shows_fault(items[:middle]):
            items = items[:middle]
        elif shows_fault(items[middle:]):
            items = items[middle:]
        else:
            return _without_spare_items(_around_the_middle(items, shows_fault), shows_fault)
    return items


def _around_the_middle(items: list[_Item], shows_fault: Callable[[list[_Item]], bool]) -> list[_Item]:
    """Trim both ends of a sequence of which neither half shows the fault."""
    middle = len(items) // 2
    end = _bisect(len(items), middle, lambda end: shows_fault(items[:end]))
    start = _bisect(0, middle, lambda start: shows_fault(items[start:end]))
    return items[start:end]


def _bisect(holds_at: int, fails_at: int, holds: Callable[[int], bool]) -> int:
    while abs(holds_at - fails_at) > 1:
        middle = (holds_at + fails_at) // 2
        if holds(middle):
            holds_at = middle
        else:
            fails_at = middle
    return holds_at


def _without_spare_items(items: list[_Item], shows_fault: Callable[[list[_Item]], bool]) -> list[_Item]:
    if len(items) > _LONGEST_FOR_SINGLE_REMOVALS:
        return items
    for spare in items[1:-1]:
        others = [item for item in items if item is not spare]
        if shows_fault(others):
            items = others
    return items
