"""Chooses the column of the baseline that a column is compared with."""

from collections.abc import Sequence

from torchmatrix._results.analysis.traits import ARCHITECTURE, VENDOR, axis_values, id_without_axes, traits_of
from torchmatrix._results.model import Column


def find(column: Column, columns: Sequence[Column], baseline: Sequence[Column]) -> Column | None:
    """Return the column of the same id. Else return the only like one, preferring the same stack and axis values."""
    for earlier in baseline:
        if earlier.id == column.id:
            return earlier
    alike = [earlier for earlier in baseline if _is_alike(earlier, column, columns)]
    same_stack = [earlier for earlier in alike if _stack(earlier) == _stack(column)]
    same_values = [earlier for earlier in same_stack if axis_values(earlier) == axis_values(column)]
    for candidates in (same_values, same_stack, alike):
        if len(candidates) == 1:
            return candidates[0]
    return None


def hardware(column: Column) -> str:
    """Name a column's vendor, and its target if it has one. Return an empty string if the vendor is not known."""
    traits = traits_of(column)
    if column.target:
        return f"{traits.value(VENDOR)} as {traits.value(ARCHITECTURE)}"
    return traits.value(VENDOR)


def _is_alike(earlier: Column, column: Column, columns: Sequence[Column]) -> bool:
    if not _agree_on_shared_axes(earlier, column):
        return False
    if hardware(earlier) and hardware(column):
        return hardware(earlier) == hardware(column)
    # With a vendor unknown, only columns that are all alike can share an earlier one that is named for none of them.
    is_taken = any(other.id == earlier.id for other in columns)
    return not is_taken and len(set(map(hardware, columns))) == 1


def _agree_on_shared_axes(first: Column, second: Column) -> bool:
    others = axis_values(second)
    return all(others.get(axis, value) == value for axis, value in axis_values(first).items())


def _stack(column: Column) -> str:
    return id_without_axes(column).partition("@")[0]
