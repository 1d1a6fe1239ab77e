"""Chooses a stack's lock: the project's, a shipped one, or one resolved on demand."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from torchmatrix._base.errors import UsageError
from torchmatrix._base.locations import bundled
from torchmatrix._base.processes import Log
from torchmatrix._stacks import cpu_wheel, lock_cache
from torchmatrix._stacks.cpu_wheel import LOCAL_FILES
from torchmatrix._stacks.lockfile import Lock, check_flavour, read
from torchmatrix._stacks.model import PYPI, Stack, is_url
from torchmatrix._stacks.reference import spell_values
from torchmatrix._stacks.resolve import Target, inputs
from torchmatrix._stacks.sources import Sources
from torchmatrix._vendors import CPU, is_part_of_torch

__all__ = ["LOCAL_FILES", "ChosenLock", "StoredLock", "choose", "file_name", "read", "small_cpu_lock", "stored"]


class StoredLock(NamedTuple):
    lock: Lock
    origin: str  # shipped or project


@dataclass(frozen=True)
class ChosenLock:
    """A lock, and where its wheels are to be fetched."""

    lock: Lock
    origin: str  # shipped, project or resolved
    index_url: str = ""  # of the vendor section; it may hold credentials, so it is never stored
    wheel_file: Path | None = None


def file_name(stack: Stack) -> str:
    """Name a stack's lock file, with the axis values that change what is locked."""
    release = stack.torch
    runs_on_pypi_torch = stack.vendor.name == CPU.name or stack.vendor.names.is_on_pypi
    if runs_on_pypi_torch and stack.index != PYPI and stack.build:  # the stack could also have come from PyPI
        release += f"+{stack.build}"
    values = stack.axes_that_set("python", "index", "packages", "source")
    return f"{stack.name}-{release}{spell_values(values)}.txt"


def stored(stack: Stack, target: Target, project_locks: Path) -> StoredLock | None:
    """Return the project's lock for a stack, or else a shipped one. This needs no network."""
    if lock := _project_lock(stack, target, project_locks):
        return StoredLock(lock, "project")
    if lock := _shipped_lock(stack, target):
        return StoredLock(lock, "shipped")
    return None


def _shipped_folder() -> Path:
    return bundled("docker") / "locks"


def _project_lock(stack: Stack, target: Target, project_locks: Path) -> Lock | None:
    if stack.lock_file:
        return read(stack.lock_file)
    path = project_locks / file_name(stack)
    if not path.is_file() or project_locks.resolve() == _shipped_folder():
        return None
    lock = read(path)
    if lock.header.get("platform") != target.platform:
        return None
    if not _was_made_for(lock, stack, target):
        raise UsageError(f"{path} was made for other pins than stack `{stack.name}` has. Run `torchmatrix lock`.")
    return lock


def _shipped_lock(stack: Stack, target: Target) -> Lock | None:
    """Find a shipped lock with the stack's inputs, trying the one with its name first."""
    paths = _shipped_folder().glob(f"*-{stack.torch}.txt")
    for path in sorted(paths, key=lambda path: path.name != file_name(stack)):
        lock = read(path)
        if _was_made_for(lock, stack, target):
            return lock
    return None


def _was_made_for(lock: Lock, stack: Stack, target: Target) -> bool:
    # A lock is resolved for the stack's first Python, and fits its other ones too.
    if target.python in stack.other_pythons:
        target = Target(stack.python, target.platform)
    return inputs(stack, target).items() <= lock.header.items()


def choose(stack: Stack, target: Target, project_locks: Path, sources: Sources, log: Log) -> ChosenLock:
    """Choose the lock that a stack is built from, resolving one if none is stored."""
    if project_lock := _project_lock(stack, target, project_locks):
        return _checked(project_lock, "project", stack, target, sources)
    shipped_lock = _shipped_lock(stack, target)
    wants_small_wheel = stack.vendor.name == CPU.name and stack.index == PYPI and stack.settings.small_cpu_wheel
    if wants_small_wheel and (small := small_cpu_lock(stack, target, sources, log, shipped_lock)):
        return small
    if shipped_lock:
        return _checked(shipped_lock, "shipped", stack, target, sources)
    resolved_lock = lock_cache.resolve_once(stack, target, sources, log)
    return _checked(resolved_lock, "resolved", stack, target, sources)


def _checked(lock: Lock, origin: str, stack: Stack, target: Target, sources: Sources) -> ChosenLock:
    """Check that a lock has the stack's torch, and say where its vendor section is to be fetched."""
    check_flavour(lock, stack.vendor.backend, stack.torch)
    if lock.index == LOCAL_FILES:
        # Someone's pip settings offered the wheel. If ours do not, the PyTorch index has the same file.
        wheel_file = cpu_wheel.from_pip_settings(stack, target, sources)
        return ChosenLock(lock, origin, sources.url_of(cpu_wheel.BUILD), wheel_file)
    if is_url(stack.index):  # the lock has this URL without its credentials
        return ChosenLock(lock, origin, stack.index)
    return ChosenLock(lock, origin, sources.url_of(lock.index))


def small_cpu_lock(stack: Stack, target: Target, sources: Sources, log: Log, like: Lock | None) -> ChosenLock | None:
    """Lock a stack with torch's small CPU wheel, if one is on offer. Other packages keep their versions in `like`."""
    small_stack = replace(stack, build=cpu_wheel.BUILD, index=cpu_wheel.BUILD)
    preferred = {}
    if like:
        preferred = {name: version for name, version in like.versions.items() if not is_part_of_torch(name)}
    if wheel_file := cpu_wheel.from_pip_settings(stack, target, sources):
        lock = cpu_wheel.lock_around(wheel_file, small_stack, target, sources, log, preferred)
        return ChosenLock(lock, "resolved", wheel_file=wheel_file)
    was_resolved = lock_cache.resolved_path(small_stack, target, sources).is_file()
    if was_resolved or cpu_wheel.is_on_pytorch_index(stack, target, sources):
        lock = lock_cache.resolve_once(small_stack, target, sources, log, preferred)
        return ChosenLock(lock, "resolved", sources.url_of(cpu_wheel.BUILD))
    return None
