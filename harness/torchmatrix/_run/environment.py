"""Works out what a column's environment holds: the stack's lock, and the project's layer on top."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace

from packaging.version import InvalidVersion, Version

from torchmatrix._base.errors import BuildError
from torchmatrix._project import layer
from torchmatrix._project.layer import Layer
from torchmatrix._project.requirements import ProjectRequirements
from torchmatrix._run import describing
from torchmatrix._run.plan import ColumnPlan
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.interface import Progress, Recipe
from torchmatrix._stacks import locks
from torchmatrix._stacks.model import PYPI
from torchmatrix._stacks.resolve import Target


@dataclass(frozen=True)
class ResolvedEnvironment:
    recipe: Recipe
    requirements: ProjectRequirements
    target: Target | None  # None where nothing is installed


def resolve(
    plan: ColumnPlan, workspace: Workspace, progress: Progress, *, may_build: bool = True
) -> ResolvedEnvironment:
    """Resolve the environment. A ready image, and computed requirements, must be asked from inside, in a build."""
    options = plan.options
    requirements = workspace.requirements
    if not options.install:
        requirements = ProjectRequirements(groups=requirements.groups)
    target = plan.runtime.target(plan.stack)
    if target is None:
        if options.deps or options.apt:
            progress.note("The current runtime installs nothing, so `deps` and `apt` were not applied.")
        return ResolvedEnvironment(Recipe(plan.stack, None), requirements, None)
    recipe = _stack_recipe(plan, workspace, target, progress)
    if (plan.stack.image or requirements.is_dynamic) and not may_build:
        return ResolvedEnvironment(recipe, requirements, target)
    if recipe.chosen is None:
        description = describing.describe(plan, workspace, recipe, progress)
        installed = _valid_versions(description.packages)
        target = replace(target, python=description.python)
    else:
        installed = recipe.chosen.lock.versions
    if requirements.is_dynamic:
        build_requirements = requirements.wanted(options.model_copy(update={"extras": []}), target)
        build_recipe = _with_layer(recipe, build_requirements, installed, target, workspace, progress)
        description = describing.describe_project(plan, workspace, build_recipe, requirements.backend, progress)
        requirements = requirements.described(description.project)
    recipe = _with_layer(recipe, requirements.wanted(options, target), installed, target, workspace, progress)
    return ResolvedEnvironment(recipe, requirements, target)


def installed_packages(plan: ColumnPlan, workspace: Workspace, progress: Progress) -> dict[str, str]:
    """Build the column's environment, and ask it what it holds."""
    if plan.unreachable:
        raise BuildError(plan.unreachable)
    recipe = resolve(plan, workspace, progress).recipe
    return describing.describe(plan, workspace, recipe, progress).packages


def _stack_recipe(plan: ColumnPlan, workspace: Workspace, target: Target, progress: Progress) -> Recipe:
    stack = plan.stack
    chosen = None
    if not stack.image:
        chosen = locks.choose(stack, target, workspace.config.path("locks"), workspace.sources, progress.log)
    apt_packages = list(plan.options.apt)
    if stack.sources:
        apt_packages.append("git")
    return Recipe(stack, chosen, target.python, Layer(apt=apt_packages, source_script=layer.source_script(stack)))


def _with_layer(
    recipe: Recipe,
    wanted: list[str],
    installed: Mapping[str, str],
    target: Target,
    workspace: Workspace,
    progress: Progress,
) -> Recipe:
    vendor_index = ""
    if recipe.chosen and recipe.chosen.lock.index != PYPI:
        vendor_index = recipe.chosen.index_url
    pins = layer.resolve_pins(
        wanted,
        installed,
        recipe.stack,
        target,
        vendor_index,
        workspace.sources,
        progress.log,
        project_root=workspace.folder,
    )
    return replace(recipe, layer=replace(recipe.layer, pins=pins))


def _valid_versions(packages: Mapping[str, str]) -> dict[str, str]:
    versions = {}
    for name, version in packages.items():
        with contextlib.suppress(InvalidVersion):  # a distribution's own packages have versions of their own kind
            versions[name] = str(Version(version))
    return versions
