"""Resolves a project's requirements around a stack, which they can never change."""

import shlex
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchmatrix._base.errors import BuildError
from torchmatrix._base.files import digest
from torchmatrix._base.processes import Log
from torchmatrix._base.text import without_credentials
from torchmatrix._project import kept, stand_ins
from torchmatrix._project.kept import forget_resolved as forget_resolved
from torchmatrix._project.markers import applicable
from torchmatrix._project.requirement_lines import Line, RequirementLines, gather
from torchmatrix._stacks.lockfile import Pin
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import Target, compile_pins
from torchmatrix._stacks.sources import Sources
from torchmatrix._vendors import is_part_of_torch, is_triton

# The agent uses internals of both, so a new major release must be tried first.
AGENT_REQUIREMENTS = ("pytest>=8,<10", "pytest-xdist>=3.6,<4")
# These stand for the above in a kept resolution's key, so that moving a bound drops only the resolutions beyond it.
_AGENT_REQUIREMENTS_IN_KEY = ("pytest>=8", "pytest-xdist>=3.6")
# Compiled against one build of torch, so they must come from the same index as it.
_COMPANIONS = {"torchvision", "torchaudio", "torchcodec"}


@dataclass(frozen=True)
class Layer:
    """What is added on top of a stack."""

    pins: Sequence[Pin] = ()
    apt: Sequence[str] = ()
    source_script: str = ""

    def __bool__(self) -> bool:
        return bool(self.pins or self.apt or self.source_script)

    @property
    def digest(self) -> str:
        return digest(sorted(map(str, self.pins)), sorted(self.apt), self.source_script)


def source_script(stack: Stack) -> str:
    """Write shell commands that build the stack's git pins against its torch, with `uv` and `python3` from PATH."""
    script = ""
    for source in stack.sources:
        variables: dict[str, str] = {}
        if source.archs:
            variables.update(stack.vendor.arch_variables(source.archs))
        variables.update(source.env)
        assignments = [f"{name}={value}" for name, value in variables.items()]
        command = ["env", *assignments, "uv", "pip", "install", "--no-deps", "--no-build-isolation"]
        command += ["--compile-bytecode", "--python", "python3", f"{source.name} @ git+{source.git}@{source.commit}"]
        script += shlex.join(command) + "\n"
    return script


def resolve_pins(
    requirements: Sequence[str],
    installed: Mapping[str, str],
    stack: Stack,
    target: Target,
    vendor_index: str,
    sources: Sources,
    log: Log,
    *,
    project_root: Path | None = None,
) -> list[Pin]:
    """Return what must be installed on top of `installed` to meet these lines of a requirements file.

    The answer is kept, so that the next run needs no network.
    """
    lines = gather(requirements, project_root or Path.cwd())
    for url in lines.replaced_indexes:
        log(f"The project names the index {url}. The stack's own index and `index-url` take its place.")

    resolver = _Resolver(lines, installed, stack, target, vendor_index, sources)
    if resolver.is_satisfied_by_stack():
        return []
    resolver.check_against_stack()
    pins = kept.load(project_root, resolver.key())
    if pins is None or not resolver.suits_agent(pins):
        pins = resolver.resolve(log)
        kept.save(project_root, resolver.key(), pins)
    return _with_given_hashes(pins, [*lines.constraints, *lines.requirements], target)


class _Resolver:
    def __init__(
        self,
        lines: RequirementLines,
        installed: Mapping[str, str],
        stack: Stack,
        target: Target,
        vendor_index: str,
        sources: Sources,
    ) -> None:
        self._lines = lines
        self._installed = installed
        self._stack = stack
        self._target = target
        self._vendor_index = vendor_index
        self._sources = sources
        self._fixed = _fixed_versions(installed)
        self._built_from_git = {canonicalize_name(source.name) for source in stack.sources}
        self._requirements = self._settled(lines.requirements)
        self._constraints = self._settled(lines.constraints)

    def _settled(self, lines: Iterable[Line]) -> list[str]:
        """Settle the markers, and leave out what the stack builds from git."""
        texts = set()
        for requirement in applicable([line.text for line in lines], self._target):
            if canonicalize_name(requirement.name) not in self._built_from_git:
                texts.add(str(requirement))
        return sorted(texts)

    def key(self) -> str:
        """Return a digest of all that the resolution depends on."""
        wanted = [*self._requirements, *_AGENT_REQUIREMENTS_IN_KEY, *self._lines.for_uv]
        for constraint in self._constraints:
            wanted.append(f"-c {constraint}")
        if self._lines.allows_prereleases:
            wanted.append("--pre")
        return digest(wanted, self._installed, self._target, self._vendor_index, self._sources.index_url)

    def is_satisfied_by_stack(self) -> bool:
        if self._lines.for_uv or self._constraints:
            return False
        return _are_satisfied([*self._requirements, *AGENT_REQUIREMENTS], {**self._installed, **self._fixed})

    def suits_agent(self, pins: Sequence[Pin]) -> bool:
        versions = dict(self._installed)
        for pin in pins:
            versions[pin.name] = pin.version
        for requirement in map(Requirement, AGENT_REQUIREMENTS):
            version = versions.get(requirement.name)  # none is known for a package from a URL
            if version and not requirement.specifier.contains(version, prereleases=True):
                return False
        return True

    def check_against_stack(self) -> None:
        """Refuse a requirement that only another torch, or another of its libraries, would meet."""
        for requirement in map(Requirement, self._requirements):
            name = canonicalize_name(requirement.name)
            if name not in self._fixed:
                continue
            if requirement.url or not requirement.specifier.contains(self._fixed[name], prereleases=True):
                raise self._conflict(str(requirement), name)

    def _conflict(self, requirement: str, name: str) -> BuildError:
        return BuildError(
            f"the project requires `{without_credentials(requirement)}`, and stack {self._stack.name} has {name} "
            f"{self._fixed[name]}. "
            "A project never changes a stack: loosen the requirement, or pick another release with --torch."
        )

    def resolve(self, log: Log) -> list[Pin]:
        """Ask uv, and return the pins that the stack lacks."""
        missing_pins = []
        for pin in self._compile_with_right_index(log):
            if pin.name in self._fixed and pin.url:
                raise self._conflict(f"{pin.name} @ {pin.url}", pin.name)
            if pin.name in self._fixed or pin.name in self._built_from_git:
                continue
            if self._installed.get(pin.name) == pin.version:
                continue
            if pin.name in _COMPANIONS and self._vendor_index and pin.section != "vendor":
                raise BuildError(
                    f"the index of stack {self._stack.name} has no {pin.name} that fits. Pick another release."
                )
            missing_pins.append(pin)
        return missing_pins

    def _compile_with_right_index(self, log: Log) -> list[Pin]:
        """Ask the vendor's index only when a companion of torch is needed, which may show only in the answer."""
        missing_companions = _COMPANIONS - set(self._fixed)
        required_names = {canonicalize_name(Requirement(text).name) for text in self._requirements}
        if missing_companions & required_names:
            return self._compile(self._vendor_index, log)
        pins = self._compile("", log)
        if self._vendor_index and missing_companions & {pin.name for pin in pins}:
            return self._compile(self._vendor_index, log)
        return pins

    def _compile(self, vendor_index: str, log: Log) -> list[Pin]:
        options = []
        if vendor_index:
            options += ["--index-strategy", "unsafe-first-match"]
        if self._lines.allows_prereleases:
            options += ["--prerelease", "allow"]
        fixed_pins = [f"{name}=={version}" for name, version in self._fixed.items()]
        preferred = {name: version for name, version in self._installed.items() if name not in self._fixed}
        what = f"fitting the project's requirements to stack {self._stack.name} (torch {self._fixed.get('torch')})"

        with tempfile.TemporaryDirectory(prefix="torchmatrix-") as folder:
            stand_ins.write_index(Path(folder), self._fixed)
            return compile_pins(
                [*self._requirements, *self._lines.for_uv, *AGENT_REQUIREMENTS],
                self._target,
                self._sources,
                log,
                what=what,
                first_index=Path(folder).as_uri(),
                vendor_index=vendor_index,
                constraints=[*fixed_pins, *self._constraints],
                preferred=preferred,
                options=options,
            )


def _fixed_versions(installed: Mapping[str, str]) -> dict[str, str]:
    """Return the versions of the packages that a project must take as the stack has them."""
    fixed = {}
    for name, version in installed.items():
        if is_part_of_torch(name) or name in _COMPANIONS:
            fixed[name] = version
        if is_triton(name):
            fixed.setdefault("triton", version)  # a vendor's triton meets a requirement on triton
    return fixed


def _are_satisfied(texts: Iterable[str], versions: Mapping[str, str]) -> bool:
    for requirement in map(Requirement, texts):
        version = versions.get(canonicalize_name(requirement.name))
        if version is None or requirement.extras or requirement.url:
            return False
        if not requirement.specifier.contains(version, prereleases=True):
            return False
    return True


def _with_given_hashes(pins: Sequence[Pin], lines: Iterable[Line], target: Target) -> list[Pin]:
    """Replace the index's hashes by the project's own, which the installer then checks."""
    given_hashes = {}
    for line in lines:
        for requirement in applicable([line.text], target):
            if line.hashes:
                given_hashes[str(canonicalize_name(requirement.name))] = line.hashes
    return [replace(pin, hashes=given_hashes.get(pin.name, pin.hashes)) for pin in pins]
