"""Describes the machines and engines for `doctor --json`, fully enough to make a stand-in system tree of each.

It is meant for bug reports, so it takes only what is listed here: never the environment, the config, or all that an
engine says of itself, which includes its proxies' passwords.
"""

import contextlib
import platform
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from torchmatrix import __version__
from torchmatrix._base.errors import BuildError
from torchmatrix._base.text import without_credentials
from torchmatrix._run.plan import ColumnPlan
from torchmatrix._runtimes.docker.address import is_remote
from torchmatrix._runtimes.docker.runtime import DockerRuntime
from torchmatrix._runtimes.interface import THIS_MACHINE
from torchmatrix._vendors import caller_variables
from torchmatrix._vendors.machine import Machine, local_machine

_FORMAT_VERSION = 1
# What torchmatrix reads of an engine's description.
_ENGINE_KEYS = (
    "ServerVersion",
    "Architecture",
    "OperatingSystem",
    "DockerRootDir",
    "DriverStatus",
    "SecurityOptions",
    "DefaultRuntime",
    "CDISpecDirs",
    "DiscoveredDevices",
)


def describe(engines: Sequence[DockerRuntime], plans: Sequence[ColumnPlan]) -> dict[str, Any]:
    """Describe what answers. The findings say why the rest does not."""
    machines = {}
    with contextlib.suppress(BuildError):
        machines[THIS_MACHINE] = _describe_machine(local_machine())
    described_engines = {}
    for docker in engines:
        with contextlib.suppress(BuildError):
            described_engines[without_credentials(docker.engine.url)] = _describe_engine(docker)
            if is_remote(docker.engine.url) and (image := _helper_image(docker, plans)):
                machines[docker.machine_name] = _describe_machine(docker.engine.machine(image))
    return {
        "version": _FORMAT_VERSION,
        "torchmatrix": __version__,
        "python": platform.python_version(),
        "machines": machines,
        "engines": described_engines,
    }


def _helper_image(docker: DockerRuntime, plans: Sequence[ColumnPlan]) -> str:
    """Name an image from which the engine's machine can be surveyed, unless no column runs there."""
    for plan in plans:
        if plan.runtime is docker:
            return plan.stack.image or plan.stack.base_image
    return ""


def _describe_machine(machine: Machine) -> dict[str, Any]:
    nodes = {}
    for path, node in machine.device_nodes.items():
        nodes[path] = {"group": node.group, "mode": f"{node.mode:o}"}
    outputs = {program: list(lines) for program, lines in machine.sections.items() if program != "paths"}
    return {
        "files": dict(machine.files),
        "nodes": nodes,
        "paths": machine.paths("*"),
        "outputs": outputs,
        "variables": machine.given_variables(*caller_variables()),
    }


def _describe_engine(docker: DockerRuntime) -> dict[str, Any]:
    info = docker.engine.info
    return {
        "info": {key: info[key] for key in _ENGINE_KEYS if key in info},
        "abilities": asdict(docker.engine.abilities),
    }
