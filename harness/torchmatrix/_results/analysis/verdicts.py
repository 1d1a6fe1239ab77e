"""Says where a test fails, and no more than the columns can support."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from torchmatrix._results.analysis import rerun
from torchmatrix._results.analysis.explanations import Comparison, Explanation
from torchmatrix._results.analysis.traits import ARCHITECTURE, VENDOR, VERSION, Sort, Trait, Traits, describe, traits_of
from torchmatrix._results.model import Column
from torchmatrix._stacks.reference import parse_reference

__all__ = ["FLAKY", "Traits", "Verdict", "for_failure", "traits_of"]


@dataclass(frozen=True)
class Verdict:
    kind: str
    text: str
    next_run: str = ""  # the run that would settle it


FLAKY = Verdict("flaky", "flaky: it passed on a retry")


def for_failure(failing: Sequence[Traits], passing: Sequence[Traits], fitting: Sequence[Traits] = ()) -> Verdict:
    """Name what separates the columns in which a test fails from those in which it passes, or fits."""
    if fitting and _shows_without_values(failing):
        passing = [*passing, *fitting]
    elif fitting and not passing:
        return _with_values_unchecked(failing)
    if not passing and len(failing) == 1:
        return Verdict("undecided", f"only {failing[0].column.id} ran it")
    if not passing:
        return Verdict("everywhere", "everywhere that it ran")
    comparison = Comparison(failing, passing)
    explanations = comparison.explanations()
    if not explanations:
        return _undecided(failing, passing)

    traits = set().union(*explanations)
    sorts = {trait.sort for trait in traits}
    next_run = ""
    if len(explanations) > 1:
        next_run = _run_that_decides(explanations, failing[0], passing)
    elif traits == {VENDOR} and len(failing) == 1 and failing[0].column.target:
        next_run = _command(failing[0].column, targets=[failing[0].value(VENDOR)])  # it may be that one card
    if sorts == {Sort.STACK}:
        return _about_stacks(explanations, failing, next_run)
    text = ", or ".join(f"only {_where(explanation, comparison)}" for explanation in explanations)
    if len(explanations) > 1:
        text = f"either {text}"
    if Sort.AXIS in sorts:
        return Verdict("axis", text, next_run)
    # A report with no axes has only the kinds that programs written for version 1 know.
    return Verdict("undecided", text, next_run)


def _shows_without_values(failing: Sequence[Traits]) -> bool:
    """Tell whether each failure also shows on a target. Only then does a column that fits speak against it."""
    red_targets = {traits.value(ARCHITECTURE) for traits in failing if traits.column.target}
    return all(traits.value(ARCHITECTURE) in red_targets for traits in failing)


def _with_values_unchecked(failing: Sequence[Traits]) -> Verdict:
    """Give the verdict where no column passes, and those that fit cannot show the failure."""
    real_ids = [traits.column.id for traits in failing if not traits.column.target]
    if len(real_ids) == 1:
        return Verdict("undecided", f"only {real_ids[0]} checked its values")
    return Verdict("everywhere", "everywhere that its values were checked")


def _about_stacks(explanations: Sequence[Explanation], failing: Sequence[Traits], next_run: str) -> Verdict:
    """Give the verdict where the vendor, the architecture or the release explains the failure."""
    kinds = []
    places = []
    for explanation in explanations:
        kinds.append(" and ".join(trait.name for trait in explanation))
        place = ", ".join(sorted({describe(column, explanation) for column in failing}))
        if VENDOR in explanation:
            place += _targets_in_brackets(failing)
        places.append(place)
    kind = " or ".join(kinds)
    if len(explanations) == 1:
        return Verdict(kind, f"{kind}: only {places[0]}", next_run)
    return Verdict(kind, f"{kind}: {', or '.join(places)}", next_run)


def _targets_in_brackets(failing: Sequence[Traits]) -> str:
    """Name the targets, if only targets fail. Another card of their vendor may well have room for the kernel."""
    if not all(traits.column.target for traits in failing):
        return ""
    return f" (as {', '.join(sorted({traits.value(ARCHITECTURE) for traits in failing}))})"


def _where(explanation: Explanation, comparison: Comparison) -> str:
    """Describe the failing columns, such as "rocm with fast on or with numpy old"."""
    phrases = set()
    for column in comparison.failing:
        phrases.add(describe(column, comparison.narrowest_part(column, explanation)))
    parts = [phrase.partition(" with ") for phrase in sorted(phrases)]
    subjects, _, conditions = zip(*parts, strict=True)
    if len(phrases) > 1 and len(set(conditions)) == 1 and conditions[0]:
        return f"{' or '.join(subjects)}, with {conditions[0]}"
    return " or ".join(sorted(phrases, key=lambda phrase: (not phrase.startswith("with"), phrase)))


def _undecided(failing: Sequence[Traits], passing: Sequence[Traits]) -> Verdict:
    names = ", ".join(traits.column.id for traits in failing)
    if not all(traits.value(VENDOR) and traits.value(VERSION) for traits in [*failing, *passing]):
        return Verdict("undecided", f"only {names}")
    if all(traits.column.target for traits in failing) and _passes_on_the_real_card(failing, passing):
        return Verdict("undecided", f"only {names}: it passes on the real GPU, so check the target before the kernel")
    text = f"only {names}, beside a like column that passes: flaky, or due to its machine or packages"
    return Verdict("undecided", text, _command(failing[0].column, retries=3))


def _passes_on_the_real_card(failing: Sequence[Traits], passing: Sequence[Traits]) -> bool:
    real_cards = {traits.value(ARCHITECTURE) for traits in passing if not traits.column.target}
    return all(traits.value(ARCHITECTURE) in real_cards for traits in failing)


def _run_that_decides(explanations: Sequence[Explanation], failing: Traits, passing: Sequence[Traits]) -> str:
    """Return a command for the failing column with one trait as a passing column has it, or nothing."""
    all_traits = set().union(*explanations)
    shared_traits = all_traits.intersection(*explanations)
    for trait in sorted(all_traits - shared_traits):
        for other in passing:
            if other.value(trait) in ("", failing.value(trait)):
                continue
            stack = _stack_with(trait, failing.column, other)
            if stack and ARCHITECTURE in all_traits and not failing.column.target:
                return f"{_command(failing.column, stack=stack)}  # on {failing.value(ARCHITECTURE)}"
            if stack:
                return _command(failing.column, stack=stack)
    return ""


def _stack_with(trait: Trait, column: Column, other: Traits) -> str:
    """Name the column's stack with another column's release or axis value. Return nothing if it cannot take that."""
    if not column.invocation.get("stack"):
        return ""
    reference = parse_reference(column.invocation["stack"])
    if trait == VERSION and not _is_fixed(column):
        return str(replace(reference, release=other.value(VERSION)))
    if trait.sort is not Sort.AXIS:
        return ""
    is_same_stack = parse_reference(other.column.invocation.get("stack", "")).without_axes == reference.without_axes
    if is_same_stack or not (_is_fixed(column) or _is_fixed(other.column)):
        return str(replace(reference, values={**reference.values, trait.name: other.value(trait)}))
    return ""


def _is_fixed(column: Column) -> bool:
    """Tell whether a column's torch comes from an interpreter, an image, a lock file or an axis."""
    invocation = column.invocation
    is_given = invocation.get("runtime") == "current" or column.facts.get("lock") == "none"
    return bool(is_given or invocation.get("has_own_lock") or invocation.get("release_axis"))


def _command(column: Column, **changes: Any) -> str:
    """Return the command that ran a column, with these changes. A column that torchmatrix did not run has none."""
    parts = rerun.command_parts(replace(column, invocation={**column.invocation, **changes}))
    if parts is None:
        return ""
    return parts.before + parts.after
