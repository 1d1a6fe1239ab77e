"""What an audit says of an operator whose result is wrong."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Suspect:
    operator: str  # such as `aten.index_add`
    stage: str  # `eager` or `compiled`
    error: float
    message: str = ""  # what is wrong, in a sentence
    inputs: str = ""  # their shapes, strides and dtypes
    source: str = ""  # the user's line, as `path/file.py:LINE`
    cause: str = ""  # the likely one, where it is known
    script: str = ""  # needs only torch, and fails in this column
