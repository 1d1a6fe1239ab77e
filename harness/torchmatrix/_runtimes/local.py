"""The `current` runtime, which runs jobs as processes of this machine. `venv` builds on it."""

import contextlib
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import uv

from torchmatrix._base.errors import UsageError
from torchmatrix._base.files import cache_folder
from torchmatrix._base.processes import stream
from torchmatrix._protocol.exits import describe_exit
from torchmatrix._protocol.job import Job
from torchmatrix._runtimes import ownership, staging
from torchmatrix._runtimes.interface import Devices, Launch, Progress, Recipe, Task
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import Target
from torchmatrix._vendors.machine import local_machine
from torchmatrix._vendors.model import NoDeviceError, Wheel

THIS_MACHINE = "this machine"
# What a process needs to find compilers, drivers and certificates here.
MACHINE_VARIABLES = (
    *("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TERM", "LD_LIBRARY_PATH", "CC", "CXX", "CUDA_HOME"),
    *("ROCM_PATH", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"),
)


class CurrentRuntime:
    name = "current"
    machine_name = THIS_MACHINE
    _variables: Sequence[str] = (*MACHINE_VARIABLES, "PYTHONPATH", "PYTHONUSERBASE", "CONDA_PREFIX")

    def __init__(self, interpreter: str | None = None) -> None:
        found = shutil.which(interpreter) if interpreter else sys.executable
        if found is None:
            raise UsageError(f"--interpreter {interpreter} is not a program. Give the path of a `python`.")
        self.python = os.path.abspath(found)  # not resolved: a venv's python is a link

    def _wheel(self, _stack: Stack) -> Wheel:
        return Wheel()

    def check(self) -> None:
        """Do nothing, since this machine can always start a process."""

    def devices(self, stack: Stack) -> Devices:
        machine = local_machine()
        hardware = stack.vendor.find(machine, self._wheel(stack))
        for node in machine.nodes("/dev/kfd") if stack.vendor.backend == "rocm" else ():
            if not os.access(f"{machine.root}{node}", os.R_OK | os.W_OK):
                raise NoDeviceError(
                    f"you may not open {node}. Join its group (gid {machine.groups[node]}), and log in again."
                )
        return Devices(hardware)

    def target(self, stack: Stack) -> Target | None:
        return None

    def build(self, recipe: Recipe, progress: Progress) -> str:
        return self.python

    def discard_built(self) -> None:
        """Nothing was built."""

    @contextlib.contextmanager
    def _staged(self, launch: Launch, job: Job) -> Iterator[tuple[list[str], dict[str, str]]]:
        offline = launch.stack.settings.network is False
        job = replace(job, cache=str(cache_folder("jobs")), uv=uv.find_uv_bin(), offline=offline)
        inherited = {name: os.environ[name] for name in self._variables if name in os.environ}
        if "PYTHONPATH" in inherited:  # the job runs in another folder
            inherited["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, inherited["PYTHONPATH"].split(os.pathsep)))
        with ownership.job_folder() as folder:
            staging.write_folder(folder, staging.job_files(job, launch.project))
            env = {**inherited, **launch.devices.hardware.env, **launch.secrets}
            yield [launch.environment, str(Path(folder, "agent"))], env

    def run(self, launch: Launch, tasks: Sequence[Task], progress: Progress) -> None:
        for task in tasks:
            with self._staged(launch, task.job) as (command, env):
                if status := stream(command, task.on_line, env):
                    task.on_failure(f"the agent {describe_exit(status)}. See run.log.")

    def shell(self, launch: Launch, job: Job) -> int:
        with self._staged(launch, job) as (command, env):
            return subprocess.call(command, env=env)
