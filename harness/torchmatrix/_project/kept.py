"""Keeps what a project's requirements resolved to, so that the next run gets the same and needs no network."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from torchmatrix._base.files import digest, write_json
from torchmatrix._base.locations import cache_folder
from torchmatrix._stacks.lockfile import Pin

# In a project's folder once it has asked to be resolved anew: what all projects share is then too old for it.
_FORGOTTEN = "forgotten"


@dataclass(frozen=True)
class Resolution:
    pins: Sequence[Pin] = ()  # those that the stack lacks
    # Each package that the project needs, with what fixed its version on this stack, if anything did.
    dependencies: Mapping[str, str] = field(default_factory=dict)


def load(project_root: Path | None, key: str) -> list[Pin] | None:
    """Return the kept pins, or None. Release 0.1 kept them for all projects together, and those still count."""
    folders = [folder_of(project_root)]
    if not (folders[0] / _FORGOTTEN).exists():
        folders.append(folder_of(None))
    for folder in folders:
        path = folder / f"layer-{key}.json"
        if path.is_file():
            return [Pin(**fields) for fields in json.loads(path.read_bytes())]
    return None


def save(project_root: Path | None, key: str, pins: Sequence[Pin]) -> None:
    write_json(folder_of(project_root) / f"layer-{key}.json", [asdict(pin) for pin in pins])


def load_resolution(project_root: Path | None, key: str) -> Resolution | None:
    """Return the kept pins with their reasons, or None. Release 0.1 kept no reasons."""
    pins = load(project_root, key)
    path = folder_of(project_root) / f"dependencies-{key}.json"
    if pins is None or not path.is_file():
        return None
    return Resolution(pins, json.loads(path.read_bytes()))


def save_resolution(project_root: Path | None, key: str, resolution: Resolution) -> None:
    save(project_root, key, resolution.pins)
    write_json(folder_of(project_root) / f"dependencies-{key}.json", resolution.dependencies)


def forget_resolved(project_root: Path) -> None:
    """Make the next run of this project, and of no other, resolve its requirements anew."""
    folder = folder_of(project_root)
    (folder / _FORGOTTEN).touch()
    for path in folder.glob("*.json"):
        path.unlink(missing_ok=True)


def folder_of(project_root: Path | None) -> Path:
    if project_root is None:
        return cache_folder("locks")
    return cache_folder("locks", f"project-{digest(project_root.resolve())}")
