"""Keeps the locks that were resolved on demand, until `clean`."""

from collections.abc import Mapping
from pathlib import Path

from torchmatrix._base.files import digest, write_text
from torchmatrix._base.locations import cache_folder
from torchmatrix._base.processes import Log
from torchmatrix._stacks import lockfile
from torchmatrix._stacks.lockfile import Lock
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import Target, inputs, resolve
from torchmatrix._stacks.sources import Sources


def path_for(stack: Stack, target: Target, *origins: object) -> Path:
    """Return where a lock is kept. `origins` are whatever tells where its wheels came from."""
    key = digest(inputs(stack, target), origins, *target.key_suffix)
    return cache_folder("locks") / f"{stack.vendor.name}-{stack.torch}-{key}.txt"


def resolved_path(stack: Stack, target: Target, sources: Sources) -> Path:
    """Return where `resolve_once` keeps a stack's lock."""
    return path_for(stack, target, sources.index_url, sources.url_of(stack.index))


def resolve_once(
    stack: Stack, target: Target, sources: Sources, log: Log, preferred: Mapping[str, str] | None = None
) -> Lock:
    """Return a stack's kept lock, or resolve and keep it."""
    path = resolved_path(stack, target, sources)
    has_url = any(" @ " in requirement for requirement in stack.packages)  # a lock with a URL cannot be read back
    if path.is_file() and not has_url:
        return lockfile.read(path)
    lock = resolve(stack, target, sources, log, preferred)
    write_text(path, lock.render())
    return lock
