"""A package that a project's tests need."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Need:
    requirement: str
    cause: str  # a clause, such as "conftest.py imports `yaml`"
    is_optional: bool = False  # only a part of the library needs it, so its name is not worth a guess
