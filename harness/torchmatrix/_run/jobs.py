"""Writes the job that the agent carries out for a column."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from torchmatrix._base.errors import UsageError
from torchmatrix._base.files import digest
from torchmatrix._options.values import as_worker_count
from torchmatrix._project.version import version_variables
from torchmatrix._protocol.job import Job
from torchmatrix._run.environment import Contents
from torchmatrix._run.plan import ColumnPlan
from torchmatrix._run.workspace import Workspace
from torchmatrix._stacks.model import Stack


def check_pytest_args(workspace: Workspace) -> None:
    for argument in workspace.options.typed_pytest_args:
        if re.fullmatch(r"-n(\d*|auto|logical)|--numprocesses(=.*)?", argument):
            raise UsageError(
                f"`{argument}` is not for pytest here, since torchmatrix starts the workers. Use --workers N."
            )


def pytest_args(stack: Stack, workspace: Workspace) -> list[str]:
    project = workspace.project
    found = ["-o", f"testpaths={' '.join(project.suites)}"] if project.suites else []
    for argument in (*stack.settings.pytest_args, *workspace.options.typed_pytest_args):
        # The tests run in a copy, so a path into the original becomes a relative one.
        relative = argument.removeprefix(f"{project.root}/")
        found.append(relative.removeprefix("suites/") if project.suites else relative)
    return found


def secrets(stack: Stack) -> dict[str, str]:
    return {name: os.environ[name] for name in stack.settings.pass_env if name in os.environ}


def _env(plan: ColumnPlan, workspace: Workspace, contents: Contents) -> dict[str, str]:
    stack = plan.stack
    words = {"device": stack.vendor.device, "vendor": stack.vendor.name, "stack": plan.reference}
    env = {
        name: re.sub(r"\{(device|vendor|stack)\}", lambda match: words[match[1]], value)
        for name, value in stack.settings.env.items()
    }
    # For the bundled suites: whether a lack of xformers is a failure, and if not, why.
    why_absent = stack.no_xformers if contents.recipe.chosen else "xformers is not installed in this environment"
    return {
        "TORCHMATRIX_STACK": plan.reference,
        "TORCHMATRIX_FULL": "1" * plan.options.full,
        "TORCHMATRIX_NO_XFORMERS": why_absent,
        **env,
    }


def make(plan: ColumnPlan, workspace: Workspace, contents: Contents, durations: Mapping[str, float]) -> Job:
    stack, settings = plan.stack, plan.options
    chosen, layer = contents.recipe.chosen, contents.recipe.layer
    wheels = {**(chosen.lock.versions if chosen else {}), **{pin.name: pin.version for pin in layer.pins}}
    from_git = {source.name for source in stack.sources}
    identity = digest(chosen.lock.digest, layer.digest, contents.recipe.python, stack.base_image) if chosen else ""
    installs = bool(contents.needs.backend and contents.target)
    build_env = version_variables(workspace.folder) if installs else {}
    env = _env(plan, workspace, contents)
    # What is not installed must still be importable, also by a test's subprocess.
    uninstalled = settings.install and not installs and not workspace.project.suites
    source_folder = "src" if Path(workspace.project.root, "src").is_dir() else "."
    return Job(
        vendor=stack.vendor.name,
        device=stack.vendor.device,
        backend=stack.vendor.backend,
        release=stack.torch if chosen or stack.release_was_chosen else "",
        wheels={name: version for name, version in wheels.items() if chosen and version and name not in from_git},
        mask_variables=list(stack.vendor.mask_variables),
        library_path=list(stack.library_path),
        env=env,
        secrets=list(settings.pass_env),
        cache_key=identity,
        caches=settings.caches,
        cold=settings.cold,
        preload=settings.preload is not False and stack.vendor.forks,
        build_key=digest(identity or stack.image, layer.digest, workspace.project.build_digest, build_env, settings.env)
        if installs
        else "",
        build_env=build_env,
        source_folders=[source_folder] if uninstalled else [],
        setup=settings.setup,
        artifacts=settings.artifacts,
        pytest_args=pytest_args(stack, workspace),
        workers=as_worker_count(settings.workers),
        test_timeout=settings.test_timeout,
        import_timeout=settings.import_timeout,
        retries=settings.retries,
        hash_seed=settings.hash_seed,
        durations=dict(durations),
        only=list(settings.only),
    )
