"""Reads and writes the name of a column, such as `cuda@2.11.0+cu128+numpy@old+fast@on+cpu+gpu1`.

Each part after a `+` that holds an `@` is a value of an axis. No build tag and no host's label holds one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Reference:
    name: str
    release: str | None = None  # as typed, with its build tag
    values: Mapping[str, str] = field(default_factory=dict)  # by axis
    endings: Sequence[str] = ()  # `cpu`, or a host's label

    @property
    def without_axes(self) -> str:
        """The stack as it was typed, with its release."""
        if self.release is None:
            return self.name
        return f"{self.name}@{self.release}"

    def __str__(self) -> str:
        return "+".join([self.without_axes + spell_values(self.values), *self.endings])


def spell_values(values: Mapping[str, str]) -> str:
    """Write axis values as they stand in a column's id."""
    return "".join(f"+{axis}@{value}" for axis, value in values.items())


def parse_reference(text: str) -> Reference:
    """Split a STACK argument or a column's id. The part right after a release is taken for its build tag."""
    first_part, *parts = text.split("+")
    name, at_sign, typed_release = first_part.partition("@")
    release = None
    if at_sign:
        release = typed_release
        if parts and "@" not in parts[0]:
            release += f"+{parts.pop(0)}"
    values = {}
    endings = []
    for part in parts:
        axis, at_sign, value = part.partition("@")
        if at_sign and axis not in values:
            values[axis] = value
        else:
            endings.append(part)
    return Reference(name, release, values, tuple(endings))
