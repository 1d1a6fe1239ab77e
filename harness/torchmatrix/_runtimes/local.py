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
from torchmatrix._base.locations import cache_folder
from torchmatrix._base.processes import stream
from torchmatrix._protocol.exits import describe_exit
from torchmatrix._protocol.job import Job
from torchmatrix._runtimes import ownership, package_access, staging
from torchmatrix._runtimes.interface import THIS_MACHINE, Devices, Launch, Progress, Recipe, Task
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import Target
from torchmatrix._vendors import compiler_variables
from torchmatrix._vendors.machine import local_machine
from torchmatrix._vendors.model import Machine, Wheel

# What a process needs to find compilers, drivers and certificates here.
MACHINE_VARIABLES = (
    *("PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TERM", "LD_LIBRARY_PATH", "CC", "CXX"),
    *compiler_variables(),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"),
)


class CurrentRuntime:
    name = "current"
    machine_name = THIS_MACHINE
    _inherited_variables: Sequence[str] = (*MACHINE_VARIABLES, "PYTHONPATH", "PYTHONUSERBASE", "CONDA_PREFIX")

    def __init__(self, interpreter: str | None = None) -> None:
        program = shutil.which(interpreter or sys.executable)
        if program is None:
            raise UsageError(f"--interpreter {interpreter} is not a program. Give the path of a `python`.")
        self.python = os.path.abspath(program)  # not resolved: a venv's python is a link

    def check(self) -> None:
        """Do nothing, since this machine can always start a process."""

    def devices(self, stack: Stack) -> Devices:
        machine = local_machine()
        hardware = stack.vendor.find(machine, self._wheel(stack))
        stack.vendor.check_local_access(machine)
        self._check_glibc(stack, machine)
        notes = [*hardware.notes, *_note_absent_libraries(stack, machine), *_note_namespace_limit(stack, machine)]
        return Devices(replace(hardware, notes=notes))

    def _check_glibc(self, stack: Stack, machine: Machine) -> None:
        """Do nothing, since a given interpreter has its packages already."""

    def _wheel(self, _stack: Stack) -> Wheel:
        """Describe the torch build that will run. That of a given interpreter is not known."""
        return Wheel()

    def target(self, stack: Stack) -> Target | None:
        return None

    def build(self, recipe: Recipe, progress: Progress) -> str:
        return self.python

    def discard_built(self) -> None:
        """Do nothing, since nothing was built."""

    def run(self, launch: Launch, tasks: Sequence[Task], progress: Progress) -> None:
        for task in tasks:
            with _staged_agent(launch, task.job) as agent:
                status = stream([launch.environment, agent], task.on_line, self._variables(launch, task.job))
            if status:
                task.on_failure(f"the agent {describe_exit(status)}. See run.log.")

    def shell(self, launch: Launch, job: Job) -> int:
        if job.command == ("bash",):  # ~/.bashrc may activate another environment, and so its python and its pip
            job = replace(job, command=("bash", "--norc"))
        with _staged_agent(launch, job) as agent:
            return subprocess.call([launch.environment, agent], env=self._variables(launch, job))

    def _variables(self, launch: Launch, job: Job) -> dict[str, str]:
        inherited = {name: os.environ[name] for name in self._inherited_variables if name in os.environ}
        if "PYTHONPATH" in inherited:  # the job runs in another folder
            folders = inherited["PYTHONPATH"].split(os.pathsep)
            inherited["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, folders))
        return {**inherited, **launch.devices.hardware.env, **package_access.job_secrets(launch, job)}


def _note_absent_libraries(stack: Stack, machine: Machine) -> list[str]:
    """Name the system libraries that seem absent. They may lie in a folder that is not looked at."""
    packages = []
    for library, package in stack.vendor.host_libraries.items():
        if not machine.paths(f"*/{library}"):
            packages.append(package)
    if not packages:
        return []
    return [f"Outside a container, torch needs system libraries that were not found. Install {' and '.join(packages)}."]


def _note_namespace_limit(stack: Stack, machine: Machine) -> list[str]:
    """Warn of Ubuntu's limit on user namespaces. An AppArmor profile may lift it for this Python."""
    is_limited = machine.files.get("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1"
    if stack.settings.network is not False or not is_limited or os.geteuid() == 0:
        return []
    return [
        "`network = false` needs user namespaces, which AppArmor restricts here. "
        "Run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`, or use `--runtime docker`."
    ]


@contextlib.contextmanager
def _staged_agent(launch: Launch, job: Job) -> Iterator[Path]:
    """Write the job's folder, and yield the path that Python must run."""
    offline = launch.stack.settings.network is False
    job = replace(job, cache=str(cache_folder("jobs")), uv=uv.find_uv_bin(), offline=offline)
    with ownership.job_folder() as folder:
        ownership.add_short_tmp(folder)
        certificates = package_access.certificates(launch.sources)
        staging.write_folder(folder, staging.job_files(job, launch.project, certificates))
        yield folder / "agent"
