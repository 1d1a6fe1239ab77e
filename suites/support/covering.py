"""Chooses few cases that together hold every wanted combination of axis values.

It is pure Python and seeded, so the cases and their ids are the same on every stack. Any change to the order or the
number of its random draws changes the ids.
"""

from __future__ import annotations

import hashlib
import itertools
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

Axes = Mapping[str, Sequence[str]]  # the first value of an axis is its plain one, and the others are unusual
Choice = dict[str, str]  # one value for each axis
AxisValue = tuple[str, str]  # an item of a Choice
Combination = frozenset[AxisValue]
Validator = Callable[[Choice], bool]

# A wanted combination is worth this many bonus pairs.
_WANTED_WEIGHT = 4


def plain_choice(axes: Axes) -> Choice:
    """Return the choice that has every axis at its plain value."""
    return {name: values[0] for name, values in axes.items()}


def unusual_values(choice: Choice, axes: Axes) -> list[AxisValue]:
    """List the values of a choice that are not plain, in the order of the axes."""
    return [(name, choice[name]) for name, values in axes.items() if choice[name] != values[0]]


def label(choice: Choice, axes: Axes) -> str:
    """Name a choice by its unusual values."""
    values = [value for _, value in unusual_values(choice, axes)]
    return "-".join(values) or "plain"


def combinations(axes: Axes, *names: str) -> Iterator[Combination]:
    """Yield every combination of the unusual values of the named axes."""
    values_by_axis = [axes[name][1:] for name in names]
    for values in itertools.product(*values_by_axis):
        yield frozenset(zip(names, values))


def pairs(axes: Axes) -> Iterator[Combination]:
    """Yield every pair of unusual values from two different axes."""
    for names in itertools.combinations(axes, 2):
        yield from combinations(axes, *names)


class _Uncovered:
    """The wanted combinations, and the bonus pairs, that no case holds yet."""

    def __init__(self, wanted: Iterable[Combination], bonus_pairs: set[Combination], masking: set[AxisValue]) -> None:
        self._bonus_pairs = bonus_pairs
        self._masking = masking
        self._wanted_by_value: dict[AxisValue, set[Combination]] = {}
        for combination in wanted:
            for axis_value in combination:
                self._wanted_by_value.setdefault(axis_value, set()).add(combination)

    def __contains__(self, combination: Combination) -> bool:
        return combination in self._wanted_by_value[min(combination)]

    def _wanted_covered_by(self, held: set[AxisValue], axis_value: AxisValue) -> set[Combination]:
        """Return the wanted combinations with `axis_value` that a case with the `held` values covers."""
        masks = held & self._masking
        candidates = self._wanted_by_value.get(axis_value, ())
        return {combination for combination in candidates if masks <= combination <= held}

    def gain(self, case: Choice, added: AxisValue, unusual: Sequence[AxisValue]) -> int:
        """Score what `case` covers through the value that was just added. `unusual` lists its other unusual values."""
        held = set(case.items())
        gain = _WANTED_WEIGHT * len(self._wanted_covered_by(held, added))
        masks = held & self._masking
        for partner in masks or unusual:
            if frozenset((partner, added)) in self._bonus_pairs:
                gain += 1
        return gain

    def remove_covered(self, case: Choice) -> None:
        """Forget all that `case` covers."""
        held = set(case.items())
        for axis_value in held & self._wanted_by_value.keys():
            self._wanted_by_value[axis_value] -= self._wanted_covered_by(held, axis_value)
        masks = held & self._masking
        for pair in itertools.combinations(held, 2):
            if masks.issubset(pair):
                self._bonus_pairs.discard(frozenset(pair))


class Design:
    """A case starts from a combination that is not covered yet, and takes on the values that cover most others.

    `most_unusual` keeps cases simple, so that one bug seldom hides another and a failure is easy to read.
    Some values need a partner from one of the `enabling` axes, as a permutation needs three dimensions.
    A case with one of the `masking` values may end early, so it covers only the combinations that hold that value.
    """

    def __init__(
        self, axes: Axes, seed: str, most_unusual: int, enabling: Sequence[str] = (), masking: Sequence[str] = ()
    ) -> None:
        self._axes = axes
        self._most_unusual = most_unusual
        self._enabling = enabling
        self._masking: set[AxisValue] = set()
        for name, values in axes.items():
            self._masking.update((name, value) for value in values if value in masking)
        seed_number = int(hashlib.sha256(seed.encode()).hexdigest(), 16)
        # Only random() is promised to repeat across Python versions.
        self._random = random.Random(seed_number).random

    def cover(
        self, wanted: Iterable[Combination], is_valid: Validator, bonus_pairs: set[Combination] | None = None
    ) -> list[Choice]:
        """Return cases that cover each wanted combination that a valid case can hold.

        The cases also take on `bonus_pairs` where they have room. Those that they cover are removed from that set.
        """
        if bonus_pairs is None:
            bonus_pairs = set()
        simplest_cases = {}
        for combination in self._largest_first(wanted):
            if case := self._simplest_case(combination, is_valid):
                simplest_cases[combination] = case

        uncovered = _Uncovered(simplest_cases, bonus_pairs, self._masking)
        cases = []
        for combination, simplest_case in simplest_cases.items():
            if combination in uncovered:
                case = self._grow(simplest_case, combination, uncovered, is_valid)
                uncovered.remove_covered(case)
                cases.append(case)
        return cases

    def _largest_first(self, wanted: Iterable[Combination]) -> list[Combination]:
        """Sort the distinct combinations by size, and those of one size at random."""
        distinct = dict.fromkeys(wanted)
        return sorted(distinct, key=lambda combination: (-len(combination), self._random()))

    def _simplest_case(self, combination: Combination, is_valid: Validator) -> Choice | None:
        """Return a valid case with the combination and at most one enabling value, or None if there is none."""
        fixed = dict(combination)
        case = plain_choice(self._axes) | fixed
        if is_valid(case):
            return case
        for name in self._enabling:
            if name in fixed:
                continue
            for value in self._axes[name][1:]:
                enabled_case = case | {name: value}
                if is_valid(enabled_case):
                    return enabled_case
        return None

    def _grow(self, case: Choice, combination: Combination, uncovered: _Uncovered, is_valid: Validator) -> Choice:
        """Add the best valid value to the case, for as long as it has room and a value covers something."""
        while len(unusual_values(case, self._axes)) < self._most_unusual:
            for name, value in self._rank_additions(case, combination, uncovered):
                grown_case = case | {name: value}
                if is_valid(grown_case):
                    case = grown_case
                    break
            else:
                return case
        return case

    def _rank_additions(self, case: Choice, combination: Combination, uncovered: _Uncovered) -> list[AxisValue]:
        """List the values with which the case would cover more, best first. Ties are broken at random."""
        unusual = unusual_values(case, self._axes)
        taken_axes = {name for name, _ in (*combination, *unusual)}
        scores = {}
        for name, values in self._axes.items():
            if name in taken_axes:
                continue
            for value in values[1:]:
                addition = (name, value)
                if addition in self._masking:
                    continue
                if gain := uncovered.gain(case | {name: value}, addition, unusual):
                    scores[addition] = gain + self._random()
        return sorted(scores, key=lambda addition: scores[addition], reverse=True)
