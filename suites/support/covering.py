"""Chooses few cases that together hold every wanted combination of axis values.

It is pure Python and seeded, so the cases and their ids are the same on every stack.
"""

from __future__ import annotations

import hashlib
import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

# The first value of an axis is its plain one.
Axes = Mapping[str, Sequence[str]]
Choice = dict[str, str]
Combination = frozenset[tuple[str, str]]


def combinations(axes: Axes, *names: str, plain: bool = False) -> Iterator[Combination]:
    """Of the axes' unusual values; with `plain`, of all their values."""
    for values in itertools.product(*(axes[name][0 if plain else 1 :] for name in names)):
        yield frozenset(zip(names, values))


def pairs(axes: Axes) -> Iterator[Combination]:
    for names in itertools.combinations(axes, 2):
        yield from combinations(axes, *names)


def label(choice: Choice, axes: Axes) -> str:
    return "-".join(choice[name] for name, values in axes.items() if choice[name] != values[0]) or "plain"


class Design:
    """A case starts from a combination that is not covered yet, and takes on the values that cover most others.

    `most_unusual` keeps cases simple, so that one bug seldom hides another and a failure is easy to read.
    A case with one of the `masking` values may end early, so it covers only the combinations that hold that value.
    """

    def __init__(
        self, axes: Axes, seed: str, most_unusual: int, enabling: Sequence[str] = (), masking: Sequence[str] = ()
    ) -> None:
        self._axes, self._most_unusual, self._enabling = axes, most_unusual, enabling
        self._masking = {(name, value) for name, values in axes.items() for value in set(values) & set(masking)}
        self._plain = {name: values[0] for name, values in axes.items()}
        # Only random() is promised to repeat across Python versions.
        self._random = random.Random(int(hashlib.sha256(seed.encode()).hexdigest(), 16)).random

    def cover(
        self, wanted: Iterable[Combination], is_valid: Callable[[Choice], bool], bonus: set[Combination] | None = None
    ) -> list[Choice]:
        """Covers each wanted combination that a valid case can hold. What it covers of `bonus` is removed from it."""
        bonus = set() if bonus is None else bonus
        order = sorted(dict.fromkeys(wanted), key=lambda combination: (-len(combination), self._random()))
        starts = {item: start for item in order if (start := self._start(item, is_valid))}
        open_by_value: dict[tuple[str, str], set[Combination]] = {}
        for combination in starts:
            for value in combination:
                open_by_value.setdefault(value, set()).add(combination)
        cases = []
        for combination, start in starts.items():
            if combination in open_by_value[min(combination)]:
                case = self._grow(start, {name for name, _ in combination}, open_by_value, bonus, is_valid)
                held = set(case.items())
                masks = held & self._masking
                for value in held & open_by_value.keys():
                    open_by_value[value] = {other for other in open_by_value[value] if not masks <= other <= held}
                bonus -= {frozenset(pair) for pair in itertools.combinations(held, 2) if masks <= set(pair)}
                cases.append(case)
        return cases

    def _start(self, combination: Combination, is_valid: Callable[[Choice], bool]) -> Choice | None:
        """Some values need a partner from an enabling axis, as a permutation needs three dimensions."""
        case = {**self._plain, **dict(combination)}
        free = [name for name in self._enabling if name not in dict(combination)]
        partners = ({**case, name: value} for name in free for value in self._axes[name][1:])
        return next(filter(is_valid, itertools.chain([case], partners)), None)

    def _grow(
        self,
        case: Choice,
        fixed: set[str],
        open_by_value: Mapping[tuple[str, str], set[Combination]],
        bonus: set[Combination],
        is_valid: Callable[[Choice], bool],
    ) -> Choice:
        while len(unusual := [item for item in case.items() if item[1] != self._plain[item[0]]]) < self._most_unusual:
            options = []
            for name, values in self._axes.items():
                if name in fixed or case[name] != values[0]:
                    continue
                for value in values[1:]:
                    held = {*case.items(), (name, value)} - {(name, values[0])}
                    masks = held & self._masking
                    gain = 4 * sum(masks <= other <= held for other in open_by_value.get((name, value), ()))
                    gain += sum(frozenset((item, (name, value))) in bonus for item in masks or unusual)
                    if gain and (name, value) not in self._masking:
                        options.append((gain + self._random(), name, value))
            grown = ({**case, name: value} for _, name, value in sorted(options, reverse=True))
            best = next(filter(is_valid, grown), None)
            if best is None:
                break
            case = best
        return case
