"""Installs the project and its local requirements against the stack's own torch, and runs its `setup` commands."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from pathlib import Path

from ..._protocol.job import LocalPackage, Purpose
from ..._protocol.stack_builds import SHOW_BUILD_OUTPUT
from ..job_folder import JobError, JobFolder
from ..processes.events import EventSender
from . import builds, environment, overlay, pip_commands
from .commands import announce, run_logged

_UV_OPTIONS = ("--no-config", "--no-cache", "--offline", "--no-deps", "--no-build-isolation")


@dataclass(frozen=True)
class Interpreter:
    """A Python that has the project, with the variables to start it with."""

    python: str
    env: dict[str, str]


def prepare_project(folder: JobFolder, events: EventSender) -> Interpreter:
    """Give the job a venv of its own, and put into it all that no cached layer holds."""
    job = folder.job
    env = environment.base_environment(folder)
    is_shell = job.purpose is Purpose.SHELL
    if not job.own_venv and not is_shell:
        return Interpreter(sys.executable, env)

    venv = folder.root / "venv"
    python = overlay.create(venv)
    pip_commands.add_to(venv, folder)
    env["VIRTUAL_ENV"] = str(venv)
    environment.prepend(env, "PATH", [python.parent])
    for package in job.local_packages:
        _install(package, folder, env, events, "Add what the build lacks to `deps` or `apt`.")
    if job.build_key:
        # In editable mode, so that extensions land beside their source.
        path = str(folder.project.relative_to(folder.root))
        project = LocalPackage("the project", path, is_editable=True, build_key=job.build_key, build_env=job.build_env)
        _install(project, folder, env, events, "Add what the build lacks to `deps` or `apt`, or set `install = false`.")

    env_with_logins = environment.with_index_login(env)
    for command in folder.options.setup:
        announce(f"running {command}", events)
        run_logged(["sh", "-c", command], f"the setup command `{command}`", folder.project, env_with_logins, events)
    if is_shell:
        return Interpreter(str(python), env_with_logins)
    return Interpreter(str(python), env)


def _install(package: LocalPackage, folder: JobFolder, env: dict[str, str], events: EventSender, advice: str) -> None:
    """Install a package into the job's venv, or restore an earlier build of it."""
    job = folder.job
    cache = Path(job.cache, "builds", package.build_key)
    if not folder.options.cold and builds.restore(cache, folder.root):
        return
    what = f"installing {package.label}"
    announce(what, events)
    venv, source = folder.root / "venv", folder.root / package.path
    sources = builds.files_below(source)
    files_before = sources | builds.files_below(venv)
    command = [job.uv, "pip", "install", "--python", str(venv / "bin" / "python"), *_UV_OPTIONS]
    if package.is_editable:
        command.append("--editable")
    build_env = {**SHOW_BUILD_OUTPUT, **env, **package.build_env}
    try:
        run_logged([*command, str(source)], what, folder.root, build_env, events)
    except JobError as error:
        raise JobError(f"{error}\n{advice}") from None
    if source.is_dir():  # a wheel is as quick to install as to restore
        files_after = builds.files_below(source) | builds.files_below(venv)
        builds.store(cache, folder.root, files_after - files_before, sources)
