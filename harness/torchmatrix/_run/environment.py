"""Works out what a column's environment holds, and has its runtime build it."""

import contextlib
import json
from dataclasses import dataclass, replace
from typing import Any

from packaging.version import InvalidVersion, Version

from torchmatrix._base.errors import BuildError
from torchmatrix._base.files import cache_folder, digest, write_json
from torchmatrix._project import layer
from torchmatrix._project.layer import Layer
from torchmatrix._project.requirements import Needs
from torchmatrix._project.version import version_variables
from torchmatrix._protocol.job import Job
from torchmatrix._run.plan import ColumnPlan
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.interface import Devices, Launch, Progress, Recipe, Task
from torchmatrix._stacks import locks
from torchmatrix._stacks.resolve import Target


@dataclass(frozen=True)
class Contents:
    recipe: Recipe
    needs: Needs
    target: Target | None  # None where nothing is installed


def contents(plan: ColumnPlan, workspace: Workspace, progress: Progress, *, may_build: bool = True) -> Contents:
    """A ready image, and a project with computed requirements, must be asked from inside: that needs a build."""
    stack, settings = plan.stack, plan.stack.settings
    needs = workspace.needs if settings.install else Needs(groups=workspace.needs.groups)
    target = plan.runtime.target(stack)
    if target is None:
        if settings.deps or settings.apt:
            progress.note("The current runtime installs nothing, so `deps` and `apt` were not applied.")
        return Contents(Recipe(stack, None), needs, None)
    chosen = None
    if not stack.image:
        chosen = locks.choose(stack, target, workspace.config.path("locks"), workspace.sources, progress.log)
    apt = [*settings.apt, *(["git"] if stack.sources else [])]
    recipe = Recipe(stack, chosen, target.python, Layer(apt=apt, source_script=layer.source_script(stack)))
    if (stack.image or needs.is_dynamic) and not may_build:
        return Contents(recipe, needs, target)
    if chosen is None:
        found = _describe(plan, workspace, recipe, Job(task="describe"), progress)
        installed, target = _valid_versions(found["packages"]), replace(target, python=found["python"])
    else:
        installed = chosen.lock.versions
    vendor_index = chosen.index_url if chosen and chosen.lock.index != "pypi" else ""

    def with_layer(requirements: list[str]) -> Recipe:
        pins = layer.resolve_pins(requirements, installed, stack, target, vendor_index, workspace.sources, progress.log)
        return replace(recipe, layer=replace(recipe.layer, pins=pins))

    if needs.is_dynamic:
        only_build = settings.model_copy(update={"extras": []})
        job = Job(task="describe", command=list(needs.backend), build_env=version_variables(workspace.folder))
        needs = needs.described(
            _describe(plan, workspace, with_layer(needs.wanted(only_build, target)), job, progress)["project"]
        )
    return Contents(with_layer(needs.wanted(settings, target)), needs, target)


def installed_packages(plan: ColumnPlan, workspace: Workspace, progress: Progress) -> dict[str, str]:
    """Builds the column's environment, and asks it what it holds."""
    if plan.unreachable:
        raise BuildError(plan.unreachable)
    recipe = contents(plan, workspace, progress).recipe
    return dict(_describe(plan, workspace, recipe, Job(task="describe"), progress)["packages"])


def _valid_versions(packages: dict[str, str]) -> dict[str, str]:
    found = {}
    for name, version in packages.items():
        with contextlib.suppress(InvalidVersion):  # a distribution's own packages have versions of their own kind
            found[name] = str(Version(version))
    return found


def _describe(plan: ColumnPlan, workspace: Workspace, recipe: Recipe, job: Job, progress: Progress) -> dict[str, Any]:
    stack, project = plan.stack, workspace.project
    inputs = (recipe.chosen and recipe.chosen.lock.digest, stack.image, recipe.python, recipe.layer.digest)
    kept = cache_folder("locks") / f"described-{digest(inputs, job.command and project.build_digest)}.json"
    # An image's tag may have moved, so only what a project requires of a lock is kept.
    if recipe.chosen and job.command and kept.is_file():
        return dict(json.loads(kept.read_text(encoding="utf-8")))
    environment = plan.runtime.build(recipe, progress)
    progress.step("asking the environment what is installed and required")
    found: dict[str, Any] = {}
    problems: list[str] = []

    def on_line(line: str) -> None:
        event = parse_event(line)
        if event["event"] == "description":
            found.update(event)
        elif event["event"] == "problem":
            problems.append(event["text"])
        elif event["event"] == "log":
            progress.log(event["text"])

    job = replace(job, library_path=list(stack.library_path))
    plan.runtime.run(Launch(stack, environment, project, Devices()), [Task(job, on_line, problems.append)], progress)
    if not found:
        raise BuildError(problems[0] if problems else "the environment did not answer. See build.log.")
    write_json(kept, found)
    return found


def parse_event(line: str) -> dict[str, Any]:
    """Whatever else an environment prints, such as an interpreter's last words, is part of the log."""
    with contextlib.suppress(ValueError):
        if line.startswith('{"event": '):
            return dict(json.loads(line))
    return {"event": "log", "text": line}
