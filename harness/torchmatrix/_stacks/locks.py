"""Chooses a stack's lock: the project's, a shipped one, or one resolved on demand."""

import contextlib
import shutil
import time
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

import requests
from packaging.version import Version

from torchmatrix._base.errors import BuildError, UsageError
from torchmatrix._base.files import bundled, cache_folder, digest, file_digest, write_text
from torchmatrix._base.processes import Log
from torchmatrix._base.text import read_text
from torchmatrix._stacks import indexes, lockfile
from torchmatrix._stacks.lockfile import Lock, Pin
from torchmatrix._stacks.model import PYPI, Stack
from torchmatrix._stacks.resolve import WHEELS_ONLY, Target, compile_pins, inputs, resolve
from torchmatrix._stacks.sources import Sources

# The index of a lock whose torch is a file that pip's settings point at.
LOCAL_FILES = "local"
_ASK_AGAIN_SECONDS = 24 * 3600


@dataclass(frozen=True)
class ChosenLock:
    lock: Lock
    origin: str  # shipped, project or resolved
    index_url: str = ""  # of the vendor section; it may hold credentials, so it is never stored
    wheel_file: Path | None = None


def file_name(stack: Stack) -> str:
    tag = f"+{stack.build}" if stack.index != PYPI and stack.vendor.backend in ("", "cuda") and stack.build else ""
    return f"{stack.name}-{stack.torch}{tag}.txt"


def read(path: Path) -> Lock:
    return lockfile.parse(read_text(path), path)


def _made_from(lock: Lock, stack: Stack, target: Target) -> bool:
    # A lock is resolved for the stack's first Python, and fits its other ones too.
    resolved_for = Target(stack.python, target.platform) if target.python in stack.other_pythons else target
    return inputs(stack, resolved_for).items() <= lock.header.items()


def stored(stack: Stack, target: Target, project_locks: Path) -> tuple[Lock, str] | None:
    """The project's or the shipped lock, and which of the two it is. This needs no network."""
    shipped = bundled("docker") / "locks"
    if stack.lock_file:
        return read(stack.lock_file), "project"
    own = project_locks / file_name(stack)
    if own.is_file() and project_locks.resolve() != shipped:
        lock = read(own)
        if lock.header.get("platform") == target.platform:
            if not _made_from(lock, stack, target):
                raise UsageError(
                    f"{own} was made for other pins than stack `{stack.name}` has. Run `torchmatrix lock`."
                )
            return lock, "project"
    for path in sorted(shipped.glob(f"*-{stack.torch}.txt"), key=lambda path: path.name != file_name(stack)):
        if _made_from(lock := read(path), stack, target):
            return lock, "shipped"
    return None


def choose(stack: Stack, target: Target, project_locks: Path, sources: Sources, log: Log) -> ChosenLock:
    found = stored(stack, target, project_locks)
    may_shrink = stack.vendor.name == "cpu" and stack.index == PYPI and stack.settings.small_cpu_wheel
    like, origin = found or (None, "")
    if may_shrink and origin != "project" and (small := small_cpu_lock(stack, target, sources, log, like)):
        return small
    lock, origin = found or (_resolved(stack, target, sources, log), "resolved")
    lockfile.check_flavour(lock, stack.vendor.backend, stack.torch)
    if lock.index == LOCAL_FILES:  # someone's pip settings offered the wheel; the PyTorch index has the same file
        return ChosenLock(lock, origin, sources.url_of("cpu"), _cpu_wheel_file(stack, target, sources))
    return ChosenLock(lock, origin, sources.url_of(stack.index if "://" in stack.index else lock.index))


def _cache_file(stack: Stack, target: Target, *more: object) -> Path:
    return cache_folder("locks") / f"{stack.vendor.name}-{stack.torch}-{digest(inputs(stack, target), more)}.txt"


def _resolved(stack: Stack, target: Target, sources: Sources, log: Log, like: Lock | None = None) -> Lock:
    path = _cache_file(stack, target, sources.index_url, sources.url_of(stack.index))
    if path.is_file() and not any(" @ " in text for text in stack.packages):
        return read(path)
    lock = resolve(stack, target, sources, log, _without_torch(like))
    write_text(path, lock.render())
    return lock


def _without_torch(lock: Lock | None) -> dict[str, str]:
    return {name: version for name, version in (lock.versions if lock else {}).items() if not lockfile.is_fixed(name)}


def small_cpu_lock(stack: Stack, target: Target, sources: Sources, log: Log, like: Lock | None) -> ChosenLock | None:
    """PyPI's torch is the 5 GB CUDA build. The CPU build is a twentieth of that download."""
    small = replace(stack, build="cpu", index="cpu")
    if wheel := _cpu_wheel_file(stack, target, sources):
        return ChosenLock(_lock_around(wheel, small, target, sources, log, like), "resolved", wheel_file=wheel)
    url = sources.url_of("cpu")
    was_resolved = _cache_file(small, target, sources.index_url, url).is_file()
    if was_resolved or _cpu_offer(indexes.torch_page(url), stack, target, sources):
        return ChosenLock(_resolved(small, target, sources, log, like), "resolved", url)
    return None


def _cpu_offer(page: str, stack: Stack, target: Target, sources: Sources) -> str:
    refusal = cache_folder("locks") / f"no-cpu-wheel-{digest(page, stack.torch, target)}"
    is_remote = page.startswith("http")
    if is_remote and refusal.exists() and time.time() - refusal.stat().st_mtime < _ASK_AGAIN_SECONDS:
        return ""
    with contextlib.suppress(BuildError):
        for offer in indexes.offers(page, target, sources):
            if offer.version == Version(f"{stack.torch}+cpu"):
                return offer.location
    if is_remote:
        refusal.touch()
    return ""


def _cpu_wheel_file(stack: Stack, target: Target, sources: Sources) -> Path | None:
    own_indexes = filter(None, (*sources.pip_extra_indexes, sources.index_url))
    for page in (*sources.pip_find_links, *map(indexes.torch_page, own_indexes)):
        if location := _cpu_offer(page, stack, target, sources):
            path = Path(unquote(urlsplit(location).path))
            return path if location.startswith("file:") else _download(location, path.name, sources)
    return None


def _download(url: str, name: str, sources: Sources) -> Path:
    path = cache_folder("wheels", digest(url)) / name
    if not path.exists():
        with requests.get(url, stream=True, timeout=60, verify=sources.ca_bundle or True) as response:
            response.raise_for_status()
            with path.with_suffix(".part").open("wb") as file:
                shutil.copyfileobj(response.raw, file)
        path.with_suffix(".part").replace(path)
    return path


def _lock_around(wheel: Path, stack: Stack, target: Target, sources: Sources, log: Log, like: Lock | None) -> Lock:
    path = _cache_file(stack, target, sources.index_url, wheel, wheel.stat().st_mtime_ns)
    if not path.is_file():
        pins = compile_pins(
            [f"torch @ {wheel.as_uri()}", *stack.requirements[1:]],
            target,
            sources,
            log,
            what=f"resolving {wheel.name}",
            preferred=_without_torch(like),
            options=WHEELS_ONLY,
        )
        torch = Pin("torch", f"{stack.torch}+cpu", [file_digest(wheel)], "vendor")
        pins = [torch if pin.name == "torch" else pin for pin in pins]
        write_text(path, Lock(pins, {**inputs(stack, target), "index": LOCAL_FILES}).render())
    return read(path)
