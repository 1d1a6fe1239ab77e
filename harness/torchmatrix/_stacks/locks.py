"""Chooses a stack's lock: the project's, a shipped one, or one resolved on demand."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from torchmatrix._base.errors import UsageError
from torchmatrix._base.locations import bundled
from torchmatrix._base.processes import Log
from torchmatrix._stacks import catalog, cpu_wheel, lock_cache
from torchmatrix._stacks.cpu_wheel import LOCAL_FILES
from torchmatrix._stacks.lockfile import Lock, check_flavour, read
from torchmatrix._stacks.model import PYPI, Stack, is_pytorch_folder, is_url
from torchmatrix._stacks.reference import spell_values
from torchmatrix._stacks.resolve import Target, inputs
from torchmatrix._stacks.sources import Sources
from torchmatrix._vendors import CPU, is_part_of_torch, vendor_for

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
    """Name a stack's lock file, with a build that is not the usual one, and the axis values that change the lock."""
    return _file_name(stack, with_build=_could_come_from_pypi(stack) or stack.build != stack.usual_build)


def _file_name(stack: Stack, *, with_build: bool) -> str:
    release = stack.torch
    if with_build and stack.index != PYPI and stack.build:
        release += f"+{stack.build}"
    values = stack.axes_that_set("python", "index", "packages", "source")
    return f"{stack.name}-{release}{spell_values(values)}.txt"


def _could_come_from_pypi(stack: Stack) -> bool:
    return stack.vendor.name == CPU.name or stack.vendor.names.is_on_pypi


def stored(stack: Stack, target: Target, project_locks: Path) -> StoredLock | None:
    """Return the project's lock for a stack, or else a shipped one. This needs no network."""
    stack = stack.on(target.platform)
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
    if project_locks.resolve() == _shipped_folder():
        return None
    name_in_first_release = _file_name(stack, with_build=_could_come_from_pypi(stack))
    for path in (project_locks / file_name(stack), project_locks / name_in_first_release):
        if not path.is_file():
            continue
        lock = read(path)
        if lock.header.get("platform") != target.platform or _is_of_another_build(lock, stack):
            continue
        if not _was_made_for(lock, stack, target):
            raise UsageError(f"{path} was made for other pins than stack `{stack.name}` has. Run `torchmatrix lock`.")
        return lock
    return None


def _is_of_another_build(lock: Lock, stack: Stack) -> bool:
    """Tell whether a lock is for another folder of the PyTorch index. Release 0.1.0 gave those the same name."""
    if not is_pytorch_folder(lock.index) or not is_pytorch_folder(stack.index):
        return False
    return lock.index.rpartition("/")[2] != stack.index.rpartition("/")[2]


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
    stack = stack.on(target.platform)
    if project_lock := _project_lock(stack, target, project_locks):
        return _checked(project_lock, "project", stack, target, sources)
    shipped_lock = _shipped_lock(stack, target)
    wants_small_wheel = stack.vendor.name == CPU.name and stack.index == PYPI and stack.settings.small_cpu_wheel
    if wants_small_wheel and (small := small_cpu_lock(stack, target, sources, log, shipped_lock)):
        return small
    if shipped_lock:
        return _checked(shipped_lock, "shipped", stack, target, sources)
    resolved_lock = lock_cache.resolve_once(stack, target, sources, log, _common_versions())
    return _checked(resolved_lock, "resolved", stack, target, sources)


def _common_versions() -> dict[str, str]:
    """Return the versions of numpy, pytest and the like that the shipped stacks have."""
    lock = read(_shipped_folder() / f"{CPU.name}-{catalog.shipped()[CPU.name]['torch']}.txt")
    return _versions_beside_torch(lock)


def _versions_beside_torch(lock: Lock) -> dict[str, str]:
    return {name: version for name, version in lock.versions.items() if not is_part_of_torch(name)}


def _with_setuptools_first(lock: Lock, stack: Stack) -> Lock:
    """Mend a lock of release 0.1.0 that has setuptools in one section with an sdist whose build needs it."""
    sdists = set(vendor_for(stack.vendor.flavour).names.sdist_packages)
    if not sdists & lock.versions.keys():
        return lock
    pins = []
    for pin in lock.pins:
        if pin.name == "setuptools":
            pins.append(replace(pin, section="torch"))  # the vendor's index has a copy of PyPI's file
        else:
            pins.append(pin)
    return replace(lock, pins=pins)


def _checked(lock: Lock, origin: str, stack: Stack, target: Target, sources: Sources) -> ChosenLock:
    """Check that a lock has the stack's torch, and say where its vendor section is to be fetched."""
    check_flavour(lock, stack.vendor.backend, stack.torch)
    lock = _with_setuptools_first(lock, stack)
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
    preferred = _common_versions()
    if like:
        preferred = _versions_beside_torch(like)
    if wheel_file := cpu_wheel.from_pip_settings(stack, target, sources):
        lock = cpu_wheel.lock_around(wheel_file, small_stack, target, sources, log, preferred)
        return ChosenLock(lock, "resolved", wheel_file=wheel_file)
    was_resolved = lock_cache.resolved_path(small_stack, target, sources).is_file()
    if was_resolved or cpu_wheel.is_on_pytorch_index(stack, target, sources):
        lock = lock_cache.resolve_once(small_stack, target, sources, log, preferred)
        return ChosenLock(lock, "resolved", sources.url_of(cpu_wheel.BUILD))
    return None
