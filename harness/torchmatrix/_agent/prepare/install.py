"""Installs the job's copy of the project against the stack's own torch, and runs its `setup` commands."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from pathlib import Path

from ..job_folder import JobError, JobFolder
from ..processes.events import EventSender
from . import builds, environment, overlay
from .commands import run_logged

_UV_OPTIONS = ("--no-config", "--no-cache", "--offline", "--no-deps", "--no-build-isolation")


@dataclass(frozen=True)
class Interpreter:
    """A Python that has the project, with the variables to start it with."""

    python: str
    env: dict[str, str]


def prepare_project(folder: JobFolder, events: EventSender) -> Interpreter:
    env = environment.base_environment(folder)
    python = Path(sys.executable)
    if folder.job.build_key:
        python = overlay.create(folder.root / "venv", sys.executable)
        _install(folder, python, env, events)
        environment.prepend(env, "PATH", [python.parent])
    for command in folder.options.setup:
        events.step(f"running {command}")
        run_logged(["sh", "-c", command], f"the setup command `{command}`", folder.project, env, events)
    return Interpreter(str(python), env)


def _install(folder: JobFolder, python: Path, env: dict[str, str], events: EventSender) -> None:
    """Install in editable mode, so that extensions land beside their source, or restore an earlier build."""
    job = folder.job
    cache = Path(job.cache, "builds", job.build_key)
    if not folder.options.cold and builds.restore(cache, folder.root):
        return
    events.step("installing the project")
    venv = folder.root / "venv"
    sources = builds.files_below(folder.project)
    files_before = sources | builds.files_below(venv)
    command = [job.uv, "pip", "install", "--python", str(python), *_UV_OPTIONS, "--editable", "."]
    try:
        run_logged(command, "installing the project", folder.project, {**env, **job.build_env}, events)
    except JobError as error:
        raise JobError(f"{error}\nAdd what the build lacks to `deps` or `apt`, or set `install = false`.") from None
    files_after = builds.files_below(folder.project) | builds.files_below(venv)
    builds.store(cache, folder.root, files_after - files_before, sources)
