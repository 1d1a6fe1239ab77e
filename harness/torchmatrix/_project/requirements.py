"""What a project declares that it needs."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import dependency_groups
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import suggestion
from torchmatrix._options.model import Options
from torchmatrix._options.toml import read_toml
from torchmatrix._options.values import USUAL_TEST_NAMES
from torchmatrix._project.markers import applicable, only_in_extra
from torchmatrix._project.package_names import seems_to_provide
from torchmatrix._project.requirement_lines import gather
from torchmatrix._stacks.resolve import Target

_REQUIREMENT_FILES = ("requirements.txt", "requirements-test.txt", "test-requirements.txt")
# What these backends ask for only once they run.
_LATE_BUILD_REQUIREMENTS = {
    "hatchling": ["editables"],
    "pdm": ["editables"],
    "mesonpy": ["ninja"],
    "scikit_build_core": ["cmake", "ninja"],
}


@dataclass(frozen=True)
class ProjectRequirements:
    name: str = ""
    requires: Sequence[str] = ()  # as in a wheel's metadata, with `extra` markers
    extras: Sequence[str] = ()
    groups: Mapping[str, Any] = field(default_factory=dict)
    build: Sequence[str] = ()
    backend: Sequence[str] = ()  # its name, then its search path; empty if there is nothing to install
    is_dynamic: bool = False  # only the backend knows `requires`
    files: Sequence[Path] = ()  # requirements files, in a project that has no metadata
    root: Path = Path()

    def described(self, metadata: Mapping[str, Any]) -> "ProjectRequirements":
        """Fill in the name, requirements and extras that the build backend reported."""
        return replace(self, **metadata, is_dynamic=False)

    def wanted(self, settings: Options, target: Target) -> list[str]:
        """List all that a test run requires, as lines of a requirements file."""
        lines = [*settings.deps]
        for path in self.files:
            lines.append(f"-r {shlex.quote(str(path))}")

        extras = ["", *_chosen(settings.extras, self.extras, "extra")]
        if self.extras:
            extras += _chosen(gather(lines, self.root).own_extras, self.extras, "extra")
        requirements = self._in_extras(extras, target)
        requirements += applicable([*self._in_groups(settings.groups), *self.build], target)

        other_lines = []
        for line in lines:
            if self._is_own_name(line):
                requirements += applicable([line], target)
            else:
                other_lines.append(line)
        return [*self._without_own_name(requirements, set(extras), target), *other_lines]

    def extra_providing(self, module: str, target: Target) -> str:
        """Name the smallest extra that seems to provide a module, or return an empty string."""
        sizes = {}
        for extra in self.extras:
            requirements = self._in_extras([extra], target)
            for requirement in requirements:
                if seems_to_provide(canonicalize_name(requirement.name), module):
                    sizes[extra] = len(requirements)
        return min(sizes, key=sizes.__getitem__, default="")

    def _in_extras(self, extras: Iterable[str], target: Target) -> list[Requirement]:
        requirements = []
        for extra in extras:
            requirements += applicable(self.requires, target, extra)
        return requirements

    def _in_groups(self, named: Sequence[str] | None) -> Sequence[str]:
        groups = _chosen(named, self.groups, "dependency group")
        try:
            return dependency_groups.resolve(self.groups, *groups)
        except (ValueError, LookupError, TypeError) as error:
            raise UsageError(f"the project's [dependency-groups] cannot be read: {error}") from None

    def _is_own_name(self, text: str) -> bool:
        try:
            return canonicalize_name(Requirement(text).name) == canonicalize_name(self.name)
        except InvalidRequirement:  # a URL, a path or an option
            return False

    def _without_own_name(self, requirements: list[Requirement], seen_extras: set[str], target: Target) -> list[str]:
        """Replace a requirement on the project itself, such as `mylib[plots]`, by what its extras hold."""
        texts = set()
        pending = list(requirements)
        while pending:
            requirement = pending.pop()
            if self._is_own_name(requirement.name):
                pending += self._in_extras(requirement.extras - seen_extras, target)
                seen_extras |= requirement.extras
            else:
                texts.add(str(requirement))
        return sorted(texts)


def _chosen(named: Sequence[str] | None, available: Iterable[str], kind: str) -> list[str]:
    """Check the extras or groups that were named. If none were, choose those with a usual name for tests."""
    known = [canonicalize_name(name) for name in available]
    if named is None:
        return [name for name in USUAL_TEST_NAMES if name in known]
    for name in named:
        if canonicalize_name(name) not in known:
            raise UsageError(f"the project has no {kind} `{name}`. {suggestion(name, known)}")
    return list(named)


def read(root: Path, *, is_package: bool = False) -> ProjectRequirements:
    """Read what a project declares, without running any of its code. `is_package` says that it must be installed."""
    pyproject = {}
    if (root / "pyproject.toml").is_file():
        pyproject = read_toml(root / "pyproject.toml")
    metadata = pyproject.get("project", {})
    build_system = pyproject.get("build-system", {})
    project = ProjectRequirements(groups=pyproject.get("dependency-groups", {}), root=root)

    is_installable = build_system or (root / "setup.py").is_file() or (metadata and (root / "src").is_dir())
    if is_package or is_installable:
        project = _with_backend(project, build_system)
        if not metadata or {"dependencies", "optional-dependencies"} & set(metadata.get("dynamic", [])):
            return replace(project, is_dynamic=True)
    if metadata:
        return _with_metadata(project, metadata)
    return replace(project, files=[root / name for name in _REQUIREMENT_FILES if (root / name).is_file()])


def _with_backend(project: ProjectRequirements, build_system: Mapping[str, Any]) -> ProjectRequirements:
    backend = build_system.get("build-backend", "setuptools.build_meta:__legacy__")
    declared = build_system.get("requires", ["setuptools"])
    late = _LATE_BUILD_REQUIREMENTS.get(backend.partition(".")[0], [])
    return replace(project, backend=[backend, *build_system.get("backend-path", [])], build=[*declared, *late])


def _with_metadata(project: ProjectRequirements, metadata: Mapping[str, Any]) -> ProjectRequirements:
    requires = list(metadata.get("dependencies", []))
    extras = metadata.get("optional-dependencies", {})
    for extra, texts in extras.items():
        for text in texts:
            requires.append(only_in_extra(text, extra))
    return replace(project, name=metadata.get("name", ""), requires=requires, extras=list(extras))
