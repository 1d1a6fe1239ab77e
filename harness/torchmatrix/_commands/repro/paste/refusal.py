"""Says of a paste that cannot be rebuilt what it has, and what it lacks."""

import re
from collections.abc import Sequence

from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import plural
from torchmatrix._commands.repro.paste.environment import Environment

_MENTION = re.compile(r"\b(?:py)?torch(?![a-z])[^\d\n/]{0,25}(?P<version>\d+\.\d[\w.+]{0,60})", re.IGNORECASE)
_ADVICE = "Ask for the whole output of `python -m torch.utils.collect_env`, or of `torchmatrix snapshot`."


def refusal(readings: Sequence[Environment], lines: Sequence[str]) -> UsageError:
    return UsageError(f"{_what_was_read(readings)} {_what_is_missing(readings, lines)} {_ADVICE}")


def _what_was_read(readings: Sequence[Environment]) -> str:
    fullest = max(readings, key=lambda reading: len(_facts(reading)), default=None)
    if fullest and (facts := _facts(fullest)):
        return f"this text reads as {fullest.format}, with: {', '.join(facts)}."
    return "this text has no report or package list that `repro` knows."


def _facts(reading: Environment) -> list[str]:
    facts = []
    if reading.os:
        facts.append(reading.os)
    if reading.python:
        facts.append(f"Python {reading.python}")
    if reading.gpus:
        facts.append(reading.gpus[0])
    if count := len(reading.packages.versions | reading.packages.urls):
        facts.append(plural(count, "package"))
    return facts


def _what_is_missing(readings: Sequence[Environment], lines: Sequence[str]) -> str:
    if any("torch" in reading.packages.urls for reading in readings):
        return "Its torch was installed from a folder or a URL whose name has no version."
    mention = _MENTION.search("\n".join(lines))
    if not mention:
        return "The version of torch is missing."
    version = mention["version"].rstrip(".")
    if version.partition("+")[0].count(".") < 2:
        return f"It mentions torch {version}, but the third number of that version is missing."
    return (
        f"It mentions torch {version}, but not as the one that is installed. If it is, add the line `torch=={version}`."
    )
