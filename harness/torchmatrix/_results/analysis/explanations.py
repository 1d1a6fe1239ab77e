"""Finds the fewest traits that tell the columns in which a test fails from those in which it passes."""

import itertools
from collections.abc import Sequence

from torchmatrix._results.analysis.traits import ARCHITECTURE, VENDOR, VERSION, Sort, Trait, Traits
from torchmatrix._vendors import is_part_of_torch

# Traits on which no passing column has the same values as a failing one.
Explanation = tuple[Trait, ...]
_MOST_GUESSES = 3


class Comparison:
    """The columns in which a test fails, against those in which it passes."""

    def __init__(self, failing: Sequence[Traits], passing: Sequence[Traits]) -> None:
        self.failing = failing
        self.passing = passing
        self._columns = [*failing, *passing]
        self._passing_by_value: dict[tuple[Trait, str], set[int]] = {}

    def explanations(self) -> list[Explanation]:
        """List the explanations that the columns cannot decide between. Stacks and axes go before what they hold."""
        main_traits = self._differing_traits(up_to=Sort.AXIS)
        if explanations := self._smallest(main_traits, len(main_traits)):
            return self._without_repeats(explanations)
        explanations = self._without_repeats(self._smallest(self._differing_traits(up_to=Sort.VARIABLE), 2))
        explanations = self._without_followers(explanations)
        if len(explanations) > _MOST_GUESSES:
            return []
        return explanations

    def narrowest_part(self, column: Traits, explanation: Explanation) -> Explanation:
        """Return as few of an explanation's traits as set this one failing column apart."""
        for size in range(1, len(explanation)):
            for part in itertools.combinations(explanation, size):
                if self._sets_apart(column, part):
                    return part
        return explanation

    def _differing_traits(self, up_to: Sort) -> list[Trait]:
        traits: dict[Trait, str] = {}
        for column in self._columns:
            traits.update(column.values)
        differing = [trait for trait in traits if trait.sort <= up_to and self._can_tell_apart(trait)]
        return sorted(differing, key=lambda trait: trait.sort)

    def _can_tell_apart(self, trait: Trait) -> bool:
        if trait.name != "torch" and self._is_unnamed(trait) and is_part_of_torch(trait.name):
            return False  # it follows from torch's build
        failing = {column.value(trait) for column in self.failing}
        passing = {column.value(trait) for column in self.passing}
        if trait.sort is Sort.AXIS or trait == ARCHITECTURE:  # a passing column may have none
            passing.discard("")
        return bool(passing) and "" not in failing | passing and len(failing | passing) > 1

    def _smallest(self, traits: Sequence[Trait], largest_size: int) -> list[Explanation]:
        for size in range(1, largest_size + 1):
            if explanations := list(filter(self._explains, itertools.combinations(traits, size))):
                return explanations
        return []

    def _explains(self, traits: Explanation) -> bool:
        passing = self.passing
        if traits == (ARCHITECTURE,):
            passing = self._passing_on_failing_vendors()
        elif ARCHITECTURE in traits and VENDOR in traits:  # an architecture already implies its vendor
            return False
        if ARCHITECTURE in traits and not all(column.value(ARCHITECTURE) for column in passing):
            return False
        return bool(passing) and all(self._sets_apart(column, traits) for column in self.failing)

    def _sets_apart(self, column: Traits, traits: Explanation) -> bool:
        """Tell whether no passing column has the same values of these traits as this failing one."""
        alike = [self._passing_with(trait, column.value(trait)) for trait in traits]
        return not set.intersection(*alike)

    def _passing_with(self, trait: Trait, value: str) -> set[int]:
        """Return the numbers of the passing columns that have a value. The search asks for each many times."""
        if (trait, value) not in self._passing_by_value:
            numbers = {number for number, column in enumerate(self.passing) if column.value(trait) == value}
            self._passing_by_value[trait, value] = numbers
        return self._passing_by_value[trait, value]

    def _passing_on_failing_vendors(self) -> list[Traits]:
        """Vendors never share an architecture, so one counts only beside a passing column of the same vendor."""
        vendors = {column.value(VENDOR) for column in self.failing} - {""}
        return [column for column in self.passing if column.value(VENDOR) in vendors]

    def _without_repeats(self, explanations: Sequence[Explanation]) -> list[Explanation]:
        """Drop an architecture where its vendor says as much, and a release where the axis that sets it does."""
        causes = {ARCHITECTURE: VENDOR}
        if axis := self.failing[0].column.invocation.get("release_axis"):
            causes[VERSION] = Trait(Sort.AXIS, axis)
        all_sets = {frozenset(explanation) for explanation in explanations}
        kept = []
        for explanation in explanations:
            by_causes = frozenset(causes.get(trait, trait) for trait in explanation)
            if by_causes == set(explanation) or by_causes not in all_sets:
                kept.append(explanation)
        return kept

    def _without_followers(self, explanations: Sequence[Explanation]) -> list[Explanation]:
        """Drop what only follows from the stack, from an axis, or from a package that the user named."""
        if with_main_trait := [traits for traits in explanations if traits[0].sort <= Sort.AXIS]:
            explanations = with_main_trait
        named = [traits for traits in explanations if not any(map(self._is_unnamed, traits))]
        # No package follows from a variable.
        if any(traits[0].sort is not Sort.VARIABLE for traits in named):
            return named
        return list(explanations)

    def _is_unnamed(self, trait: Trait) -> bool:
        """Tell whether a trait is a package that the columns' configs all ask for alike, or not at all."""
        if trait.sort is not Sort.PACKAGE:
            return False
        requests = {column.column.invocation.get("requested", {}).get(trait.name) for column in self._columns}
        return len(requests) == 1
