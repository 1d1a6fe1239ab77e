"""What a project declares that it needs."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import dependency_groups
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import read_text, suggestion
from torchmatrix._options.load import read_toml
from torchmatrix._options.model import Settings
from torchmatrix._stacks.resolve import Target

_TEST_NAMES = ("test", "tests", "testing")
_REQUIREMENT_FILES = ("requirements.txt", "requirements-test.txt", "test-requirements.txt")
# What these backends ask for only once they run.
_LATE_BUILD_NEEDS = {
    "hatchling": ["editables"],
    "pdm": ["editables"],
    "mesonpy": ["ninja"],
    "scikit_build_core": ["cmake", "ninja"],
}
_IMPORT_NAMES = {
    "pil": "pillow",
    "cv2": "opencv",
    "yaml": "pyyaml",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
}


@dataclass(frozen=True)
class Needs:
    name: str = ""
    requires: Sequence[str] = ()  # as in a wheel's metadata, with `extra` markers
    extras: Sequence[str] = ()
    groups: Mapping[str, Any] = field(default_factory=dict)
    build: Sequence[str] = ()
    backend: Sequence[str] = ()  # its name, then its search path; empty if there is nothing to install
    is_dynamic: bool = False  # only the backend knows `requires`

    def described(self, metadata: Mapping[str, Any]) -> "Needs":
        return replace(self, **metadata, is_dynamic=False)

    def wanted(self, settings: Settings, target: Target) -> list[str]:
        """Every requirement of a test run, with its markers settled."""
        extras = _chosen(settings.extras, self.extras, "extra")
        try:
            texts = dependency_groups.resolve(self.groups, *_chosen(settings.groups, self.groups, "dependency group"))
        except (ValueError, LookupError, TypeError) as error:
            raise UsageError(f"the project's [dependency-groups] cannot be read: {error}") from None
        pending = [
            *self._for_extras(["", *extras], target),
            *_applying([*texts, *self.build, *settings.deps], "", target),
        ]
        found, seen = [], {"", *extras}
        for requirement in pending:
            if canonicalize_name(requirement.name) != canonicalize_name(self.name):
                found.append(str(requirement))
            else:  # mylib[test] = ["mylib[plots]"]
                pending += self._for_extras(requirement.extras - seen, target)
                seen |= requirement.extras
        return sorted(set(found))

    def _for_extras(self, extras: Iterable[str], target: Target) -> list[Requirement]:
        return [requirement for extra in extras for requirement in _applying(self.requires, extra, target)]

    def extra_providing(self, module: str, target: Target) -> str:
        wanted = _IMPORT_NAMES.get(module.lower(), canonicalize_name(module))
        contents = {
            extra: [canonicalize_name(found.name) for found in self._for_extras([extra], target)]
            for extra in self.extras
        }
        fitting = [
            extra for extra, names in contents.items() if any(wanted in (name, *name.split("-")) for name in names)
        ]
        return min(fitting, key=lambda extra: len(contents[extra]), default="")


def _chosen(named: Sequence[str] | None, available: Iterable[str], kind: str) -> list[str]:
    known = [canonicalize_name(name) for name in available]
    for name in named or ():
        if canonicalize_name(name) not in known:
            raise UsageError(f"the project has no {kind} `{name}`. {suggestion(name, known)}")
    return [name for name in _TEST_NAMES if name in known] if named is None else list(named)


def _parse(text: str) -> Requirement:
    try:
        return Requirement(text)
    except (InvalidRequirement, TypeError):
        raise UsageError(f"the project requires `{text}`, which is not a valid requirement.") from None


def _applying(texts: Iterable[str], extra: str, target: Target) -> list[Requirement]:
    system, _, processor = target.platform.partition("-")
    environment = {
        "extra": extra,
        "python_version": target.python,
        "python_full_version": f"{target.python}.99",
        "sys_platform": system,
        "platform_system": system.capitalize(),
        "platform_machine": processor,
        "os_name": "posix",
    }
    found = [item for item in map(_parse, texts) if item.marker is None or item.marker.evaluate(environment)]
    for requirement in found:
        requirement.marker = None
    return found


def _in_extra(text: str, extra: str) -> str:
    requirement = _parse(text)
    marker, requirement.marker = requirement.marker, None
    return f"{requirement} ; {f'({marker}) and ' if marker else ''}extra == '{extra}'"


def _from_requirement_files(root: Path) -> list[str]:
    text = "\n".join(read_text(root / name) for name in _REQUIREMENT_FILES if (root / name).is_file())
    lines = (re.sub(r"(^|\s)(#|-).*", "", line).strip() for line in text.replace("\\\n", " ").splitlines())
    return [line for line in lines if line and line != "."]


def read(root: Path) -> Needs:
    data = read_toml(root / "pyproject.toml") if (root / "pyproject.toml").is_file() else {}
    table, system = data.get("project", {}), data.get("build-system", {})
    needs = Needs(groups=data.get("dependency-groups", {}))
    if system or (root / "setup.py").is_file() or (table and (root / "src").is_dir()):
        backend = system.get("build-backend", "setuptools.build_meta:__legacy__")
        needs = replace(
            needs,
            backend=[backend, *system.get("backend-path", [])],
            build=[*system.get("requires", ["setuptools"]), *_LATE_BUILD_NEEDS.get(backend.partition(".")[0], [])],
        )
    if needs.backend and (not table or {"dependencies", "optional-dependencies"} & set(table.get("dynamic", []))):
        return replace(needs, is_dynamic=True)
    optional = table.get("optional-dependencies", {})
    requires = table.get("dependencies", []) if table else _from_requirement_files(root)
    in_extras = [_in_extra(text, extra) for extra, texts in optional.items() for text in texts]
    return replace(needs, name=table.get("name", ""), requires=[*requires, *in_extras], extras=list(optional))
