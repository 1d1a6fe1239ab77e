"""What the running test has done with the absent GPU. Autograd's threads add to the same record."""

from __future__ import annotations

import linecache
import sys
import traceback
from dataclasses import dataclass, field
from enum import Enum, auto
from types import FrameType

from ..._protocol.kernels import Kernel


@dataclass(frozen=True)
class Finding:
    """A kernel that cannot run on the target, and the error that its launch raised."""

    kernel: Kernel
    error: BaseException
    is_doubtful: bool = False  # its constants may come from values that no kernel wrote


class Kind(Enum):
    FINDING = auto()
    OWN_ERROR = auto()  # the card would show it too
    COMPARISON = auto()  # the test stopped at values that no kernel wrote
    PRETENCE = auto()


@dataclass(frozen=True)
class Stop:
    """Why a test, a subtest or a fixture ended at an error."""

    kind: Kind
    reason: str = ""
    finding: Finding | None = None


@dataclass
class Activity:
    kernels: dict[Kernel, None] = field(default_factory=dict)  # in the order of their first launch
    findings: list[Finding] = field(default_factory=list)
    has_read_values: bool = False  # Python has seen values that would differ on the card
    has_read_integers: bool = False  # and integers among them, outside a comparison, which may become sizes
    pretence: str = ""  # the last thing that was only imitated, other than values
    stops: list[Stop] = field(default_factory=list)

    def note_read(self, *, is_integer: bool) -> None:
        if self.has_read_integers or (self.has_read_values and not is_integer):
            return
        if _is_printing():
            return
        self.has_read_values = True
        self.has_read_integers = is_integer and not is_comparing()

    def note_shape_from_values(self) -> None:
        if _is_printing():
            return
        self.note_read(is_integer=True)
        self.pretence = "a shape depends on values that no kernel wrote"

    def note_timing(self) -> None:
        if not any(map(_is_autotuning, _stack())):
            self.pretence = "times are made up"


_current = Activity()


def current() -> Activity:
    return _current


def start() -> None:
    global _current  # noqa: PLW0603
    _current = Activity()


def is_comparing() -> bool:
    """Tell whether the running code is part of an assertion."""
    return any(map(_is_comparing, _stack()))


def _stack() -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_stack(sys._getframe())]


def _is_comparing(frame: FrameType) -> bool:
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
    return "assert" in frame.f_code.co_name or line.lstrip().startswith("assert")


def _is_printing() -> bool:
    """Tell whether a tensor is being printed, as pytest does to explain any failed assertion."""
    return any(frame.f_globals.get("__name__") == "torch._tensor_str" for frame in _stack())


def _is_autotuning(frame: FrameType) -> bool:
    return str(frame.f_globals.get("__name__")).startswith(("triton.runtime.autotuner", "torch._inductor."))
