"""What may set a column apart from the others, and the words for it."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import NamedTuple

from torchmatrix._base.text import without_credentials
from torchmatrix._results.model import Column
from torchmatrix._stacks.reference import parse_reference
from torchmatrix._vendors import VENDORS

_RELEASE_IN_LABEL = re.compile(r"@(\d[\w.]*)")
_ABSENT = "\0"  # the value of a package that is not installed, or of a variable that is not set


class Sort(IntEnum):
    """The sorts of trait, in the order in which a verdict names them."""

    STACK = auto()
    AXIS = auto()
    PYTHON = auto()
    PACKAGE = auto()
    VARIABLE = auto()


class Trait(NamedTuple):
    sort: Sort
    name: str


VENDOR = Trait(Sort.STACK, "vendor")
ARCHITECTURE = Trait(Sort.STACK, "architecture")
VERSION = Trait(Sort.STACK, "version")
PYTHON = Trait(Sort.PYTHON, "Python")


@dataclass(frozen=True)
class Traits:
    """One column's traits."""

    column: Column
    values: Mapping[Trait, str]

    def value(self, trait: Trait) -> str:
        """Return the column's value of a trait, which is empty where it is not known."""
        if trait in self.values:
            return self.values[trait]
        if trait.sort is Sort.PACKAGE and self.column.packages:
            return _ABSENT
        if trait.sort is Sort.VARIABLE and "env" in self.column.invocation:
            return _ABSENT
        return ""


def traits_of(column: Column) -> Traits:
    """Take the traits from a column's facts. A JUnit file has none, but a label such as `rocm@2.11.0` tells as much."""
    python = str(column.facts.get("python") or "")
    values = {
        VENDOR: _vendor(column),
        ARCHITECTURE: _architecture(column),
        VERSION: _version(column),
        PYTHON: ".".join(python.split(".")[:2]),
    }
    for axis, value in axis_values(column).items():
        values[Trait(Sort.AXIS, axis)] = value
    for name, version in column.packages.items():
        values[Trait(Sort.PACKAGE, name)] = version
    for name, text in column.invocation.get("env", {}).items():
        values[Trait(Sort.VARIABLE, name)] = shlex.quote(without_credentials(text))
    return Traits(column, values)


def axis_values(column: Column) -> Mapping[str, str]:
    """Return a column's value on each axis. For a JUnit file they come from its label."""
    return parse_reference(column.invocation.get("stack") or column.id).values


def id_without_axes(column: Column) -> str:
    text = column.id
    for axis, value in axis_values(column).items():
        text = text.replace(f"+{axis}@{value}", "", 1)
    return text


def describe(column: Traits, traits: Sequence[Trait]) -> str:
    """Put a column's values of these traits into words, such as "rocm with numpy old and fast on"."""
    subjects, present, absent = [], [], []
    for trait in traits:
        value = column.value(trait)
        if value == _ABSENT:
            absent.append(trait.name)
        elif trait in (VENDOR, ARCHITECTURE):
            subjects.append(value)
        elif trait == VERSION and not subjects:
            subjects.append(f"torch {value}")
        elif trait == VERSION:
            present.append(f"torch {value}")
        elif trait.sort is Sort.VARIABLE:
            present.append(f"{trait.name}={value}")
        else:
            present.append(f"{trait.name} {value}")
    words = subjects
    if present:
        words.append(f"with {' and '.join(present)}")
    if absent:
        words.append(f"without {' or '.join(absent)}")
    return " ".join(words)


def _architecture(column: Column) -> str:
    """Name a target as its column does, since a project's own may differ from a shipped one only in its limits."""
    if column.target:
        return str(column.facts["target"].get("name") or column.target.arch)
    return str(column.facts.get("arch") or "")


def _vendor(column: Column) -> str:
    if column.target:
        return column.target.vendor
    if column.facts.get("device") == "cpu":
        return "cpu"
    if vendor := column.facts.get("vendor"):
        return str(vendor)
    any_vendor = "|".join(sorted(VENDORS, key=len, reverse=True))
    if match := re.search(rf"(?<![a-z])({any_vendor})(?![a-z])", id_without_axes(column).lower()):
        return match[1]
    return ""


def _version(column: Column) -> str:
    if version := column.facts.get("torch"):
        return str(version).partition("+")[0]
    if match := _RELEASE_IN_LABEL.search(id_without_axes(column)):
        return match[1]
    return ""
