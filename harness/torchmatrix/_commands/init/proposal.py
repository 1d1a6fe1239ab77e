"""The config that `init` proposes, and the reasons for it."""

import json
from dataclasses import dataclass, field

_HEADER = "# Written by `torchmatrix init`. These are guesses, so change what does not fit.\n"
_LINE_WIDTH = 100


@dataclass
class Proposal:
    values: dict[str, str | list[str]] = field(default_factory=dict)  # by dotted key
    reasons: list[str] = field(default_factory=list)  # what was guessed, and from where
    doubts: list[str] = field(default_factory=list)  # what the user should check

    def extend(self, key: str, *items: str) -> None:
        """Add items to a key that holds a list."""
        self.values[key] = [*self.values.get(key, []), *items]

    def as_toml(self) -> str:
        """Write every key on the top level, so that a line added at the end does not land in a table."""
        text = _HEADER
        for key, value in self.values.items():
            line = f"{key} = {_toml_value(value)}\n"
            if len(line) > _LINE_WIDTH:
                line = f"{key} = {_toml_value(value, indent=2)}\n"
            text += line
        return text


def _toml_value(value: str | list[str], indent: int | None = None) -> str:
    # JSON's strings and arrays are TOML's too, except that TOML wants DEL escaped.
    return json.dumps(value, ensure_ascii=False, indent=indent).replace("\x7f", "\\u007f")


def in_words(names: list[str], most: int = 6) -> str:
    """Join names with commas, and count those beyond the first few."""
    text = ", ".join(names[:most])
    if len(names) > most:
        text += f" and {len(names) - most} more"
    return text
