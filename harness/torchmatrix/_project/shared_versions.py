"""Remembers the versions that a project's dependencies got on one stack, so that its other stacks get the same."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchmatrix._base.files import digest, write_json
from torchmatrix._project.companions import COMPANIONS
from torchmatrix._stacks.lockfile import Pin

_LOWER_BOUNDS = (">", ">=")


class SharedVersions:
    """A version is shared only under the same upper bounds, so lifting a bound lets that package move."""

    def __init__(self, folder: Path, group: object, requirements: Sequence[str], torch: str) -> None:
        """Only stacks with an equal `group` share. `requirements` include the constraints."""
        self._latest_file = folder / f"shared-{digest(group)}.json"
        self._first_file = folder / f"shared-{digest(group, requirements)}.json"
        self._bounds = upper_bounds(requirements)
        for name in COMPANIONS:
            self._bounds[name] = f"{self._bounds.get(name, '')} beside torch {torch}"

    def load(self) -> dict[str, str]:
        """Return what the first stack with these requirements got, or else the latest with others."""
        versions = {}
        for key, version in (_read(self._latest_file) | _read(self._first_file)).items():
            name = key.partition(" ")[0]
            if key == self._key(name):
                versions[name] = version
        return versions

    def save(self, pins: Sequence[Pin]) -> None:
        """Remember what one stack got."""
        versions = {self._key(pin.name): public(pin.version) for pin in pins if pin.version}
        write_json(self._latest_file, _read(self._latest_file) | versions)
        write_json(self._first_file, versions | _read(self._first_file))

    def _key(self, name: str) -> str:
        return f"{name} {self._bounds.get(name, '')}"


def upper_bounds(requirements: Sequence[str]) -> dict[str, str]:
    """Return the specifiers that can hold each package back, such as `<2`."""
    specifiers: dict[str, set[str]] = {}
    for requirement in map(Requirement, requirements):
        for specifier in requirement.specifier:
            if specifier.operator not in _LOWER_BOUNDS:
                specifiers.setdefault(canonicalize_name(requirement.name), set()).add(str(specifier))
    return {name: ",".join(sorted(texts)) for name, texts in specifiers.items()}


def public(version: str) -> str:
    """Drop the tag that names a build."""
    return version.partition("+")[0]


def departures(pins: Sequence[Pin], shared: Mapping[str, str]) -> list[Pin]:
    """List the pins that have another version than the shared one."""
    return [pin for pin in pins if pin.version and pin.name in shared and public(pin.version) != shared[pin.name]]


def _read(path: Path) -> dict[str, str]:
    if not path.is_file():
        return {}
    versions: dict[str, str] = json.loads(path.read_bytes())
    return versions
