"""What happened when a test ran, and the result that a report shows for it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

from .kernels import Kernel
from .outcome import Outcome
from .suspects import Suspect

# Rows that belong to no test.
WORKER_ROW = "(worker outside any test)"
SESSION_ROW = "(pytest session)"
COLLECTION_ROW = "(collection)"
ROWS_WITHOUT_A_TEST = frozenset({WORKER_ROW, SESSION_ROW, COLLECTION_ROW})

# The measurement that is 1 if the test allocated memory on the GPU.
USED_DEVICE = "used_device"


@dataclass(frozen=True)
class Failure:
    """One error. An attempt can have several: in the test, in its subtests, and in its fixtures' teardown."""

    outcome: Outcome
    message: str
    details: str = ""
    frame: str = ""  # the innermost one, as `package/file.py:function`


@dataclass(frozen=True)
class Attempt:
    """One run of one test, before any known failure is applied to it."""

    test: str
    outcome: Outcome
    number: int = 1  # a retry has a higher one
    failures: tuple[Failure, ...] = ()  # of a red attempt; for any other, the error that it tolerated
    skip_reason: str = ""
    note: str = ""
    link: str = ""
    output: str = ""
    script: str = ""  # a program that shows the failure by itself
    duration: float = 0.0
    measurements: dict[str, float] = field(default_factory=dict)
    kernels: tuple[Kernel, ...] = ()  # that it launched for a target
    suspects: tuple[Suspect, ...] = ()  # the worst first


class Result(NamedTuple):
    """One cell of the matrix. It is a tuple because a report may hold a million of them."""

    outcome: Outcome
    duration: float = 0.0
    message: str = ""
    details: str = ""
    output: str = ""
    frame: str = ""
    script: str = ""
    note: str = ""  # why a known failure fails, or how the test came to run
    link: str = ""
    used_device: bool = False
    measurements: Mapping[str, float] = MappingProxyType({})  # all but that one
    kernels: tuple[Kernel, ...] = ()
    suspects: tuple[Suspect, ...] = ()


def collector_row(node_id: str) -> str:
    """Return the row of a module or folder that could not be collected. The top folder has no name of its own."""
    if node_id in ("", "."):
        return COLLECTION_ROW
    return node_id
