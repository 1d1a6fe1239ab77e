"""Tells whether a test fails in the same way on two releases."""

import difflib
import re
from typing import NamedTuple

from torchmatrix._results.analysis import causes

_ERROR_NAME = re.compile(r"\b\w*(?:Error|Exception)\b|\bSIG[A-Z]+\b|^Timeout|^exit status \d+")
_LEAST_SIMILARITY = 0.7


class _Error(NamedTuple):
    name: str
    wording: str


def is_same_failure(first_message: str, second_message: str) -> bool:
    """Compare two messages. Wording drifts between releases, so it need only be alike."""
    first = _innermost_error(first_message)
    second = _innermost_error(second_message)
    similarity = difflib.SequenceMatcher(None, first.wording, second.wording, autojunk=False).ratio()
    return first.name == second.name and similarity >= _LEAST_SIMILARITY


def _innermost_error(message: str) -> _Error:
    """Find the last error that a message names, since releases wrap the same error in different ones."""
    text = causes.headline(message).removeprefix("Failed: ")
    names = list(_ERROR_NAME.finditer(text))
    if not names:
        return _Error("", causes.normalize_message(text))
    return _Error(names[-1][0], causes.normalize_message(text[names[-1].end() :]))
