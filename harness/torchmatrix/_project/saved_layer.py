"""What a sender's project had added to a stack. `repro` keeps it apart from the lock, so that the stack is shared."""

from collections.abc import Sequence
from pathlib import Path

from torchmatrix._base.files import write_text
from torchmatrix._base.locations import saved_stacks_folder
from torchmatrix._project.layer import Layer
from torchmatrix._stacks import lockfile
from torchmatrix._stacks.lockfile import Lock, Pin
from torchmatrix._stacks.model import Stack

_FILE_NAME = "layer.txt"
_BUILDS_KEY = "builds"
_ALLOWED = "allowed"


def write(stack_folder: Path, pins: Sequence[Pin], *, may_build: bool) -> None:
    """Keep the pins in a saved stack's folder. Unless `may_build` is set, only their wheels will be installed."""
    path = stack_folder / _FILE_NAME
    if not pins:
        path.unlink(missing_ok=True)
        return
    header = {}
    if may_build:
        header[_BUILDS_KEY] = _ALLOWED
    write_text(path, Lock(pins, header).render())


def read(stack: Stack) -> Layer:
    """Return the layer that belongs to a saved stack. That of any other stack is empty."""
    if stack.lock_file is None or not stack.lock_file.is_relative_to(saved_stacks_folder().resolve()):
        return Layer()
    path = stack.lock_file.with_name(_FILE_NAME)
    if not path.is_file():
        return Layer()
    saved = lockfile.read(path)
    if saved.header.get(_BUILDS_KEY) == _ALLOWED:
        return Layer(saved.pins)
    return Layer(saved.pins, wheels_only=list(saved.versions))
