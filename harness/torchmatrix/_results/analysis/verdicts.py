"""Says where a test fails, and no more than the columns can support."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from torchmatrix._results.model import Column
from torchmatrix._vendors import VENDORS

VENDOR = "vendor"
ARCHITECTURE = "architecture"
VERSION = "version"
# A verdict puts this before a value. For any other axis it puts the axis's own name.
_VALUE_PREFIXES = {VENDOR: "", ARCHITECTURE: "", VERSION: "torch"}
_RELEASE_IN_LABEL = re.compile(r"@(\d[\w.]*)")


@dataclass(frozen=True)
class Verdict:
    kind: str
    text: str
    next_run: str = ""  # the run that would settle it


FLAKY = Verdict("flaky", "flaky: it passed on a retry")


@dataclass(frozen=True)
class Traits:
    """What may set a column apart from the others."""

    column: str
    axes: Mapping[str, str]  # from axis to value, which is empty where it is not known

    def value(self, axis: str) -> str:
        return self.axes.get(axis, "")


def traits_of(column: Column) -> Traits:
    """Take the axes from a column's facts. A JUnit file has none, but a label such as `rocm@2.11.0` tells as much."""
    axes = {
        VENDOR: _vendor(column),
        ARCHITECTURE: str(column.facts.get("arch") or ""),
        VERSION: _version(column),
    }
    return Traits(column.id, axes)


def for_failure(failing: Sequence[Traits], passing: Sequence[Traits]) -> Verdict:
    """Name what separates the columns in which a test fails from those in which it passes."""
    if not passing and len(failing) == 1:
        return Verdict("undecided", f"only {failing[0].column} ran it")
    if not passing:
        return Verdict("everywhere", "everywhere that it ran")
    all_axes = _all_axes([*failing, *passing])
    axes = [axis for axis in all_axes if _separates_alone(axis, failing, passing)]
    if len(axes) == 1:
        return Verdict(axes[0], f"{axes[0]}: only {_describe(failing, axes)}")
    if axes:
        return _one_of_several(axes, failing, passing)
    for pair in itertools.combinations(all_axes, 2):
        # An architecture already implies its vendor, so those two make no pair.
        if pair != (VENDOR, ARCHITECTURE) and _separate(pair, failing, passing):
            kind = " and ".join(pair)
            return Verdict(kind, f"{kind}: only {_describe(failing, pair)}")
    return _undecided(failing, passing)


def _vendor(column: Column) -> str:
    if column.facts.get("device") == "cpu":
        return "cpu"
    if vendor := column.facts.get("vendor"):
        return str(vendor)
    any_vendor = "|".join(sorted(VENDORS, key=len, reverse=True))
    if match := re.search(rf"(?<![a-z])({any_vendor})(?![a-z])", column.id.lower()):
        return match[1]
    return ""


def _version(column: Column) -> str:
    if version := column.facts.get("torch"):
        return str(version).partition("+")[0]
    if match := _RELEASE_IN_LABEL.search(column.id):
        return match[1]
    return ""


def _all_axes(columns: Sequence[Traits]) -> list[str]:
    axes: dict[str, str] = {}
    for traits in columns:
        axes.update(traits.axes)
    return list(axes)


def _values(columns: Sequence[Traits], axes: Sequence[str]) -> set[tuple[str, ...]]:
    """Return each combination of values that the columns have on these axes."""
    return {tuple(map(traits.value, axes)) for traits in columns}


def _are_known(axes: Sequence[str], columns: Sequence[Traits]) -> bool:
    return all("" not in values for values in _values(columns, axes))


def _separate(axes: Sequence[str], failing: Sequence[Traits], passing: Sequence[Traits]) -> bool:
    """Tell whether no passing column has the same values on these axes as a failing one."""
    if not _are_known(axes, [*failing, *passing]):
        return False
    return _values(failing, axes).isdisjoint(_values(passing, axes))


def _separates_alone(axis: str, failing: Sequence[Traits], passing: Sequence[Traits]) -> bool:
    if axis != ARCHITECTURE:
        return _separate([axis], failing, passing)
    # Vendors never share an architecture, so one counts only beside a passing column of the same vendor.
    failing_vendors = {traits.value(VENDOR) for traits in failing}
    same_vendor = [traits for traits in passing if traits.value(VENDOR) in failing_vendors]
    if not same_vendor or not failing[0].value(VENDOR):
        return False
    return _separate([axis], failing, same_vendor)


def _describe(columns: Sequence[Traits], axes: Sequence[str]) -> str:
    """Put the columns' values into words, such as "cuda with torch 2.11.0, rocm with torch 2.11.0"."""
    phrases = set()
    for traits in columns:
        words = []
        for axis in axes:
            prefix = _VALUE_PREFIXES.get(axis, axis)
            words.append(f"{prefix} {traits.value(axis)}".strip())
        phrases.add(" with ".join(words))
    return ", ".join(sorted(phrases))


def _one_of_several(axes: Sequence[str], failing: Sequence[Traits], passing: Sequence[Traits]) -> Verdict:
    """Give the verdict where each of several axes would explain the failure by itself."""
    kind = " or ".join(axes)
    explanations = ", or ".join(_describe(failing, [axis]) for axis in axes)
    next_run = ""
    if VERSION in axes:
        next_run = f"torchmatrix run {failing[0].value(VENDOR)}@{passing[0].value(VERSION)}"
        if ARCHITECTURE in axes:
            next_run += f"  # on {failing[0].value(ARCHITECTURE)}"
    return Verdict(kind, f"{kind}: {explanations}", next_run)


def _undecided(failing: Sequence[Traits], passing: Sequence[Traits]) -> Verdict:
    names = ", ".join(traits.column for traits in failing)
    if not _are_known([VENDOR, VERSION], [*failing, *passing]):
        return Verdict("undecided", f"only {names}")
    text = f"only {names}, beside a like column that passes: flaky, or due to its machine or packages"
    next_run = f"torchmatrix run {failing[0].value(VENDOR)}@{failing[0].value(VERSION)} --retries 3"
    return Verdict("undecided", text, next_run)
