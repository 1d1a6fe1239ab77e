from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from torchmatrix._base.processes import Log
from torchmatrix._project.files import Project
from torchmatrix._project.layer import Layer
from torchmatrix._protocol.job import Job
from torchmatrix._stacks.locks import ChosenLock
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import Target
from torchmatrix._vendors.model import Access, Hardware


class Progress(Protocol):
    def step(self, text: str) -> None:
        """Says what is happening now."""

    def note(self, text: str) -> None:
        """Says something that the report must keep."""

    def log(self, line: str) -> None: ...


@dataclass(frozen=True)
class Recipe:
    stack: Stack
    chosen: ChosenLock | None  # None for a ready image or a given interpreter
    python: str = ""
    layer: Layer = field(default_factory=Layer)


@dataclass(frozen=True)
class Devices:
    hardware: Hardware = field(default_factory=Hardware)
    access: Access = field(default_factory=Access)
    group_ids: Sequence[int] = ()
    root: str = ""  # of the host paths in `access`


@dataclass(frozen=True)
class Task:
    job: Job
    on_line: Log  # takes each line that the agent prints
    # Told why the job ended, if the runtime knows better than the agent.
    on_failure: Callable[[str], None]


@dataclass(frozen=True)
class Launch:
    stack: Stack
    environment: str  # what `build` returned
    project: Project
    devices: Devices
    secrets: Mapping[str, str] = field(default_factory=dict)


class Runtime(Protocol):
    name: str
    machine_name: str  # jobs on one machine take turns

    def check(self) -> None:
        """Raise BuildError if this runtime cannot start a job."""

    def devices(self, stack: Stack) -> Devices:
        """Raises NoDeviceError. It builds nothing."""

    def target(self, stack: Stack) -> Target | None:
        """What to lock for, or None if the runtime installs nothing."""

    def build(self, recipe: Recipe, progress: Progress) -> str:
        """Returns the environment's name: an image, or an interpreter."""

    def discard_built(self) -> None:
        """Removes what `build` made, and leaves what it found ready."""

    def run(self, launch: Launch, tasks: Sequence[Task], progress: Progress) -> None: ...

    def shell(self, launch: Launch, job: Job) -> int: ...
