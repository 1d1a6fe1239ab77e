"""What every runtime offers, and the records that it is given."""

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
from torchmatrix._stacks.sources import Sources
from torchmatrix._vendors.model import Access, Hardware

THIS_MACHINE = "this machine"


class Progress(Protocol):
    def step(self, text: str) -> None:
        """Say what is happening now."""

    def note(self, text: str) -> None:
        """Say something that the report must keep."""

    def log(self, line: str) -> None:
        """Add a line to the column's log."""


@dataclass(frozen=True)
class Recipe:
    """What an environment is built from."""

    stack: Stack
    chosen: ChosenLock | None  # None for a ready image or a given interpreter
    python: str = ""
    layer: Layer = field(default_factory=Layer)


@dataclass(frozen=True)
class Devices:
    """A machine's GPUs, and what a container needs to use them."""

    hardware: Hardware = field(default_factory=Hardware)
    access: Access = field(default_factory=Access)
    group_ids: Sequence[int] = ()
    root: str = ""  # of the host paths in `access`


@dataclass(frozen=True)
class Task:
    """A job, and where its output goes."""

    job: Job
    on_line: Log  # takes each line that the agent prints
    # Told why the job ended, if the runtime knows better than the agent.
    on_failure: Callable[[str], None]


@dataclass(frozen=True)
class Launch:
    """What all tasks of one column share."""

    stack: Stack
    environment: str  # what `build` returned
    project: Project
    devices: Devices
    secrets: Mapping[str, str] = field(default_factory=dict)
    sources: Sources = field(default_factory=Sources)  # for the job's own pip


class Runtime(Protocol):
    name: str
    machine_name: str  # jobs on one machine take turns

    def check(self) -> None:
        """Raise BuildError if this runtime cannot start a job."""

    def devices(self, stack: Stack) -> Devices:
        """Find the stack's devices without building anything, or raise NoDeviceError."""

    def target(self, stack: Stack) -> Target | None:
        """Return the Python and platform to lock for, or None if the runtime installs nothing."""

    def build(self, recipe: Recipe, progress: Progress) -> str:
        """Build the environment if it is missing, and return its name: an image, or an interpreter."""

    def discard_built(self) -> None:
        """Remove what `build` made, and leave what it found ready."""

    def run(self, launch: Launch, tasks: Sequence[Task], progress: Progress) -> None:
        """Run the tasks, and return once all have ended."""

    def shell(self, launch: Launch, job: Job) -> int:
        """Run a job on the user's terminal, and return its exit status."""
