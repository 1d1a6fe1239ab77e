"""Resolves a project's requirements around a stack, which they can never change."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchmatrix._base.errors import BuildError
from torchmatrix._base.files import digest
from torchmatrix._base.processes import Log, acquire_lock
from torchmatrix._base.text import without_credentials
from torchmatrix._project import kept
from torchmatrix._project.aligning import Aligner
from torchmatrix._project.companions import COMPANIONS
from torchmatrix._project.kept import Resolution
from torchmatrix._project.markers import applicable
from torchmatrix._project.requirement_lines import Line, RequirementLines, gather
from torchmatrix._project.shared_versions import SharedVersions, departures, public, upper_bounds
from torchmatrix._project.source_builds import Compiler, DescribeInStack, Question
from torchmatrix._protocol import stack_builds
from torchmatrix._stacks.lockfile import Pin
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import Target
from torchmatrix._stacks.sources import Sources
from torchmatrix._vendors import COMMON_PARTS_OF_TORCH, VENDORS, triton_pattern

# The agent uses internals of both, so a new major release must be tried first.
AGENT_REQUIREMENTS = ("pytest>=8,<10", "pytest-xdist>=3.6,<4")
# These stand for the above in a kept resolution's key, so that moving a bound drops only the resolutions beyond it.
_AGENT_REQUIREMENTS_IN_KEY = ("pytest>=8", "pytest-xdist>=3.6")


def fit(
    requirements: Sequence[str],
    installed: Mapping[str, str],
    stack: Stack,
    target: Target,
    vendor_index: str,
    sources: Sources,
    log: Log,
    *,
    project_root: Path | None = None,
    own_name: str = "",
    local_names: Sequence[str] = (),
    describe: DescribeInStack | None = None,
) -> Resolution:
    """Return what must be installed on top of `installed` to meet these lines of a requirements file.

    A job installs the project and its local packages, so those names are left out. The answer is kept, so that the
    next run needs no network.
    """
    lines = gather(requirements, project_root or Path.cwd())
    for url in lines.replaced_indexes:
        log(f"The project names the index {url}. The stack's own index and `index-url` take its place.")

    resolver = _Resolver(lines, installed, stack, target, vendor_index, sources, local_names)
    resolver.check_against_stack()
    if resolver.is_satisfied_by_stack():
        return Resolution([], resolver.dependencies_in_stack())
    # One stack at a time, also across runs, so that each finds the versions of those before it.
    turn = kept.folder_of(project_root) / "resolving.lock"
    resolution = kept.load_resolution(project_root, resolver.key())
    if resolution is None or not resolver.suits_agent(resolution.pins):
        with acquire_lock(turn, lambda: log("Waiting for another stack to resolve the project's requirements.")):
            resolution = resolver.resolve_once(project_root, Compiler(target, sources, log, describe), own_name)
    pins = [pin for pin in resolution.pins if pin.name != canonicalize_name(own_name)]
    return replace(resolution, pins=_with_given_hashes(pins, [*lines.constraints, *lines.requirements], target))


class _Resolver:
    def __init__(
        self,
        lines: RequirementLines,
        installed: Mapping[str, str],
        stack: Stack,
        target: Target,
        vendor_index: str,
        sources: Sources,
        local_names: Sequence[str],
    ) -> None:
        self._lines = lines
        self._installed = installed
        self._stack = stack
        self._target = target
        self._vendor_index = vendor_index
        self._sources = sources
        self._local_names = local_names
        self._fixed = fixed_versions(installed)
        self._torch_release = public(self._fixed.get("torch", ""))
        self._built_from_git = {canonicalize_name(source.name) for source in stack.sources}
        self._requirements = self._settled(lines.requirements)
        self._constraints = self._settled(lines.constraints)

    def _settled(self, lines: Iterable[Line]) -> list[str]:
        """Settle the markers, and leave out what the stack builds from git, and what a job installs."""
        texts = set()
        for requirement in applicable([line.text for line in lines], self._target):
            if canonicalize_name(requirement.name) not in {*self._built_from_git, *self._local_names}:
                texts.add(str(requirement))
        return sorted(texts)

    def key(self) -> str:
        """Return a digest of all that the resolution depends on."""
        wanted = [*self._requirements, *_AGENT_REQUIREMENTS_IN_KEY, *self._lines.for_uv]
        for constraint in self._constraints:
            wanted.append(f"-c {constraint}")
        for name in sorted(self._local_names):
            wanted.append(f"local {name}")
        if self._lines.allows_prereleases:
            wanted.append("--pre")
        indexes = (self._vendor_index, self._sources.index_url)
        return digest(wanted, self._installed, self._target, *indexes, *self._target.key_suffix)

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
        for local_name in self._local_names:
            if local_name in self._fixed:
                raise self._conflict(f"{local_name} @ a local path", local_name)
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

    def resolve_once(self, project_root: Path | None, compiler: Compiler, own_name: str) -> Resolution:
        """Resolve to the versions of the project's other stacks, and keep the answer for the stacks that follow."""
        group = (self._stack.dependency_axes, self._lines.allows_prereleases, self._sources.index_url)
        requirements = [*self._requirements, *self._constraints]
        shared = SharedVersions(kept.folder_of(project_root), group, requirements, self._torch_release)
        earlier_pins = kept.load(project_root, self.key())
        if earlier_pins is not None and self._can_adopt(earlier_pins, shared.load()):
            resolution = Resolution(earlier_pins, self.dependencies_in_stack() | self._reasons(earlier_pins))
        else:
            resolution = self._resolve(compiler, own_name, shared.load())
        shared.save(resolution.pins)
        kept.save_resolution(project_root, self.key(), resolution)
        return resolution

    def _can_adopt(self, pins: Sequence[Pin], shared: Mapping[str, str]) -> bool:
        """Tell whether pins that release 0.1 kept are right. It took any package from the vendor's index."""
        for pin in pins:
            if pin.section == "vendor" and pin.name not in COMPANIONS:
                return False
        return self.suits_agent(pins) and not departures(pins, shared)

    def _resolve(self, compiler: Compiler, own_name: str, shared: Mapping[str, str]) -> Resolution:
        aligner = Aligner(self._question(own_name), self._target, self._sources)
        if self._stack.common_python not in ("", self._target.python):
            shared = {**aligner.versions_on(self._stack.common_python, shared), **shared}
        pins = aligner.resolve(compiler, shared)
        return Resolution(self._absent_from_stack(pins), self._reasons(pins) | aligner.explain(pins, shared))

    def _absent_from_stack(self, pins: Sequence[Pin]) -> list[Pin]:
        absent_pins = []
        for pin in pins:
            if pin.name in self._fixed and pin.url:
                raise self._conflict(f"{pin.name} @ {pin.url}", pin.name)
            if pin.name in self._fixed or pin.name in self._built_from_git:
                continue
            if self._installed.get(pin.name) != pin.version:
                absent_pins.append(pin)
        return absent_pins

    def dependencies_in_stack(self) -> dict[str, str]:
        """Describe the project's own requirements that the stack meets, as a Resolution does."""
        names = {canonicalize_name(Requirement(text).name) for text in self._requirements}
        return self._reasons([Pin(name, version) for name, version in self._installed.items() if name in names])

    def _reasons(self, pins: Sequence[Pin]) -> dict[str, str]:
        """Say what fixes each pin's version, as far as that is known without asking uv."""
        bounds = upper_bounds([*self._requirements, *self._constraints])
        reasons = {}
        for pin in pins:
            if pin.name in COMPANIONS:
                reasons[pin.name] = f"it goes with torch {self._torch_release}"
            elif pin.name in self._fixed:
                continue
            elif self._installed.get(pin.name) == pin.version:
                reasons[pin.name] = f"stack {self._stack.reference.without_axes} comes with it"
            elif pin.name in bounds:
                reasons[pin.name] = f"{pin.name}{bounds[pin.name]} is required"
            else:
                reasons[pin.name] = ""
        return reasons

    def _question(self, own_name: str) -> Question:
        options = []
        if self._lines.allows_prereleases:
            options += ["--prerelease", "allow"]
        excluded = list(self._local_names)
        if own_name:
            excluded.append(own_name)
        return Question(
            f"fitting the project's requirements to stack {self._stack.name} (torch {self._fixed.get('torch')})",
            [*self._requirements, *AGENT_REQUIREMENTS],
            other_lines=self._lines.for_uv,
            constraints=self._constraints,
            fixed=self._fixed,
            preferred={name: version for name, version in self._installed.items() if name not in self._fixed},
            excluded=excluded,
            vendor_index=self._vendor_index,
            options=options,
        )


def fixed_pattern() -> str:
    """Return a regular expression that fully matches each package that a project must take as the stack has it."""
    patterns = [triton_pattern(), *COMMON_PARTS_OF_TORCH, *sorted(COMPANIONS)]
    for vendor in VENDORS.values():
        patterns.extend(vendor.names.torch_libraries)
    return "|".join(patterns)


def fixed_versions(installed: Mapping[str, str]) -> dict[str, str]:
    """Return the versions of the packages that a project must take as the stack has them."""
    return stack_builds.fixed_versions(installed, fixed_pattern(), triton_pattern())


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
