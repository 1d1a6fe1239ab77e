"""The jobs that run on the user's terminal: a shell, and debugging one test. This process becomes their command."""

from __future__ import annotations

import os
import sys

from ..._protocol.job import Purpose
from ..job_folder import JobError, JobFolder
from ..prepare import environment
from ..prepare.caches import CompileCaches
from ..prepare.install import prepare_project
from ..processes import network
from ..processes.events import TerminalSender

_CANNOT_START = 3
_PLUGINS = f"{__name__.rsplit('.', 2)[0]}.testing"


def hand_over(folder: JobFolder) -> int:
    """Prepare the project, and execute the command. Return only if that fails."""
    job = folder.job
    try:
        if job.offline:
            network.cut_off()
        interpreter = prepare_project(folder, TerminalSender(folder.masker))
        env = {**CompileCaches(folder).variables(), **interpreter.env}
        environment.prepend(env, "PYTHONPATH", [folder.root / "agent"])
        env["PYTEST_ADDOPTS"] = f"-p {_PLUGINS}.device_plugin {env.get('PYTEST_ADDOPTS', '')}"
        if job.purpose is Purpose.SHELL and job.target.arch:
            env["PYTEST_ADDOPTS"] = f"-p {_PLUGINS}.absent_plugin {env['PYTEST_ADDOPTS']}"
        command = list(job.command)
        if job.purpose is Purpose.DEBUG:
            command = [interpreter.python, "-m", "pytest", "-p", f"{_PLUGINS}.debug_plugin", "--pdb", *job.pytest_args]
        os.chdir(folder.project)
        os.execvpe(command[0], command, env)
    except JobError as error:
        print(f"error: {error}", file=sys.stderr)
    except (FileNotFoundError, PermissionError) as error:
        print(f"error: {' '.join(job.command)} cannot start: {error.strerror}. Check its name.", file=sys.stderr)
    return _CANNOT_START
