"""What the agent tells the host: one event for each line of its standard output."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from . import codec
from .attempts import Attempt
from .coverage import FileCoverage


@dataclass(frozen=True)
class Event:
    pass


@dataclass(frozen=True)
class Log(Event):
    text: str


@dataclass(frozen=True)
class Step(Event):
    """Says what is happening now."""

    text: str


@dataclass(frozen=True)
class Note(Event):
    """Says something that the report must keep."""

    text: str


@dataclass(frozen=True)
class Problem(Event):
    """Says why the column cannot be green."""

    text: str
    is_usage_error: bool = False


@dataclass(frozen=True)
class Facts(Event):
    """Adds to what is known of the column. Facts and versions are never masked."""

    facts: dict[str, Any]
    packages: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Description(Event):
    """Answers a job whose purpose is to describe."""

    packages: dict[str, str]
    python: str
    project: dict[str, Any] = field(default_factory=dict)  # its name, requirements and extras, if they were asked for


@dataclass(frozen=True)
class Plan(Event):
    tests: tuple[str, ...]
    elsewhere: tuple[str, ...] = ()  # in the other shards


@dataclass(frozen=True)
class Attempted(Event):
    attempt: Attempt  # with the known failures applied


@dataclass(frozen=True)
class StillRunning(Event):
    test: str
    seconds: float


@dataclass(frozen=True)
class NeedsToRunAlone(Event):
    """Names a test that failed beside other workers, and no longer lacked anything when it ran alone."""

    test: str


@dataclass(frozen=True)
class Coverage(Event):
    files: dict[str, FileCoverage]  # by their path in the project


@dataclass(frozen=True)
class ArtifactChunk(Event):
    name: str
    data: str  # in base64


@dataclass(frozen=True)
class Heartbeat(Event):
    """Lets the host tell a slow test from a dead link, and lets the agent notice a dead host."""


@dataclass(frozen=True)
class Done(Event):
    """The last event of a job that reached its end."""


def parse_event(line: str) -> Event:
    """Return the event in a line. Whatever else an environment prints, such as a fatal error, is part of the log."""
    try:
        return codec.decode(line, Event.__subclasses__())
    except ValueError:
        return Log(line)
