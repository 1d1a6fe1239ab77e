"""Works out what a column's environment holds: the stack's lock, and the project's layer on top."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.version import InvalidVersion, Version

from torchmatrix._base.errors import BuildError
from torchmatrix._project import layer, local_packages, saved_layer
from torchmatrix._project.local_packages import LocalPackages
from torchmatrix._project.requirement_lines import gather
from torchmatrix._project.requirements import ProjectRequirements
from torchmatrix._project.source_builds import Metadata
from torchmatrix._protocol.job import LocalPackage
from torchmatrix._run import absent
from torchmatrix._run.describing import Describer, NotKnownYetError
from torchmatrix._run.plan import ColumnPlan
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.interface import Progress, Recipe
from torchmatrix._stacks import locks
from torchmatrix._stacks.lockfile import Pin
from torchmatrix._stacks.model import PYPI
from torchmatrix._stacks.resolve import Target


@dataclass(frozen=True)
class ResolvedEnvironment:
    recipe: Recipe
    requirements: ProjectRequirements  # still dynamic if the layer is not known without a build
    target: Target | None  # None where nothing is installed
    local_packages: Sequence[LocalPackage] = ()


def check_deps(plan: ColumnPlan, workspace: Workspace) -> None:
    """Raise UsageError for a line in `deps`, or in a file that it names, that could not be installed."""
    gather(plan.options.deps, workspace.folder, "`deps`")


def resolve(
    plan: ColumnPlan, workspace: Workspace, progress: Progress, *, may_build: bool = True
) -> ResolvedEnvironment:
    """Resolve the environment. A ready image, and computed requirements, must be asked from inside, in a build."""
    check_deps(plan, workspace)
    options = plan.options
    requirements = workspace.requirements
    if not options.install:
        requirements = ProjectRequirements(groups=requirements.groups, root=workspace.folder)
    target = plan.runtime.target(plan.stack)
    if target is None:
        if options.deps or options.apt:
            progress.note("The current runtime installs nothing, so `deps` and `apt` were not applied.")
        return ResolvedEnvironment(Recipe(plan.stack, None), requirements, None)

    recipe = _stack_recipe(plan, workspace, target, progress)
    if plan.target:
        absent.check_triton(recipe)
    try:
        return _Resolution(Describer(plan, workspace, progress, may_build), recipe, target).resolve(requirements)
    except NotKnownYetError:
        return ResolvedEnvironment(recipe, replace(requirements, is_dynamic=True), target)


def installed_packages(plan: ColumnPlan, workspace: Workspace, progress: Progress) -> dict[str, str]:
    """Build the column's environment, and ask it what it holds."""
    if plan.unreachable:
        raise BuildError(plan.unreachable)
    recipe = resolve(plan, workspace, progress).recipe
    return Describer(plan, workspace, progress).environment(recipe).packages


def _stack_recipe(plan: ColumnPlan, workspace: Workspace, target: Target, progress: Progress) -> Recipe:
    """Return what the column is built from before the project has asked for any package."""
    stack = plan.stack
    chosen = None
    if not stack.image:
        chosen = locks.choose(stack, target, workspace.config.path("locks"), workspace.sources, progress.log)
    apt_packages = list(plan.options.apt)
    if stack.sources:
        apt_packages.append("git")
    own_layer = replace(saved_layer.read(stack), apt=apt_packages, source_script=layer.source_script(stack))
    if archs := sorted({gpu.arch for gpu in plan.devices.hardware.gpus if gpu.arch}):
        own_layer = replace(own_layer, arch_variables=stack.vendor.arch_variables(archs))
    return Recipe(stack, chosen, target.python, own_layer)


class _Resolution:
    """Fits a project's requirements to one stack."""

    def __init__(self, describer: Describer, recipe: Recipe, target: Target) -> None:
        self._describer = describer
        self._workspace = describer.workspace
        if recipe.chosen is None:
            description = describer.environment(recipe)
            self._installed = _valid_versions(description.packages)
            self._target = replace(target, python=description.python)
        else:
            self._installed = recipe.chosen.lock.versions
            self._target = target
        for pin in recipe.layer.pins:
            self._installed[pin.name] = pin.version
        fixed_versions = layer.fixed_versions(self._installed)
        self._recipe = replace(recipe, layer=replace(recipe.layer, fixed_versions=fixed_versions))

    def resolve(self, requirements: ProjectRequirements) -> ResolvedEnvironment:
        options = self._describer.plan.options
        if requirements.is_dynamic:
            for_building = self._environment(
                requirements, requirements.wanted(options.model_copy(update={"extras": []}), self._target)
            )
            description = self._describer.project(for_building.recipe, requirements.backend)
            requirements = requirements.described(description.project)
        return self._environment(requirements, requirements.wanted(options, self._target))

    def _environment(self, requirements: ProjectRequirements, wanted: Sequence[str]) -> ResolvedEnvironment:
        lines = gather(wanted, self._workspace.folder)
        local = local_packages.find(lines, self._workspace.project, self._target, self._describe_local_package)
        own_name = ""
        if requirements.backend:
            own_name = requirements.name
        recipe = self._recipe_for(wanted, local, own_name)
        return ResolvedEnvironment(recipe, requirements, self._target, local.packages)

    def _recipe_for(self, wanted: Sequence[str], local: LocalPackages, own_name: str) -> Recipe:
        chosen = self._recipe.chosen
        vendor_index = ""
        if chosen and chosen.lock.index != PYPI:
            vendor_index = chosen.index_url
        resolution = layer.fit(
            [*wanted, *local.requirements],
            self._installed,
            self._recipe.stack,
            self._target,
            vendor_index,
            self._workspace.sources,
            self._describer.progress.log,
            project_root=self._workspace.folder,
            own_name=own_name,
            local_names=local.names,
            describe=self._describe_source_pin,
        )
        pins_by_name = {pin.name: pin for pin in (*self._recipe.layer.pins, *resolution.pins)}
        recipe = self._with_pins(list(pins_by_name.values()))
        return replace(recipe, layer=replace(recipe.layer, dependencies=resolution.dependencies))

    def _with_pins(self, pins: Sequence[Pin]) -> Recipe:
        return replace(self._recipe, layer=replace(self._recipe.layer, pins=pins))

    def _describe_source_pin(self, pins: Sequence[Pin]) -> Metadata:
        return self._describer.last_source_pin(self._with_pins(pins))

    def _describe_local_package(self, package: LocalPackage, declared: ProjectRequirements) -> ProjectRequirements:
        recipe = self._recipe_for(declared.build, LocalPackages(), "")
        return declared.described(self._describer.local_package(recipe, declared.backend, package).project)


def _valid_versions(packages: Mapping[str, str]) -> dict[str, str]:
    versions = {}
    for name, version in packages.items():
        with contextlib.suppress(InvalidVersion):  # a distribution's own packages have versions of their own kind
            versions[name] = str(Version(version))
    return versions
