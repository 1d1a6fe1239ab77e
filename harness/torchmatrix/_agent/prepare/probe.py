"""Proves that the environment is the one asked for and that its device runs a kernel, and records the facts."""

from __future__ import annotations

import contextlib
import importlib.util
import platform
import re
import traceback
from typing import Any

from ..._protocol.job import Job
from ..absent import support
from ..job_folder import JobError
from ..observers import vendors
from ..observers.device import Device
from ..processes.records import Probed
from . import system


def probe(job: Job) -> Probed:
    """Return the facts, with those found before a problem if there is one."""
    packages = system.installed_packages()
    facts: dict[str, Any] = {
        "python": platform.python_version(),
        "os": system.os_name(),
        "cpu": system.cpu_name(),
        "device": job.device,
    }
    try:
        _examine(job, packages, facts)
    except JobError as error:
        return Probed(facts, packages, str(error))
    except Exception as error:
        traceback.print_exc()
        return Probed(facts, packages, f"torch cannot run a kernel on {job.device}: {type(error).__name__}: {error}")
    return Probed(facts, packages)


def _examine(job: Job, packages: dict[str, str], facts: dict[str, Any]) -> None:
    absent = [name for name in ("torch", "pytest") if importlib.util.find_spec(name) is None]
    if absent:
        names = " and ".join(absent)
        raise JobError(f"this environment lacks {names}. Install that, or let `--runtime venv` build an environment.")
    if job.own_venv and (replaced := system.replaced_parts_of_torch(job)):
        raise JobError(
            f"the job has installed its own {' and '.join(replaced)} over the stack's. Remove that from the project's "
            "`setup` commands, and pick another release with --torch, or define a stack that has it."
        )
    import torch

    tritons = [name for name in packages if re.fullmatch(job.triton_pattern, name)]
    facts["torch"] = str(torch.__version__)
    facts["torch_commit"] = torch.version.git_version
    facts["build"] = _build(torch)
    facts["triton"] = ", ".join(f"{name} {packages[name]}" for name in tritons) or None
    facts["xformers"] = packages.get("xformers")
    facts["numpy"] = packages.get("numpy")
    _check_torch(job, facts["torch"], facts["build"])
    _check_wheels(job, packages, tritons)
    device = Device(job)
    if device.is_gpu:
        _examine_gpus(job, device, torch, facts)
        return
    with contextlib.suppress(AttributeError):
        facts["arch"] = device.vendor.architecture(torch.backends.cpu)
    if job.target.arch:
        facts["arch"] = job.target.arch
    device.launch_kernel()
    if job.target.arch and (reason := support.why_not(job.target)):
        raise JobError(reason)


def _examine_gpus(job: Job, device: Device, torch: Any, facts: dict[str, Any]) -> None:
    module = getattr(torch, job.device)
    if not module.is_available():
        advice = "Run `torchmatrix doctor`, or try `--device cpu`."
        raise JobError(f"torch {facts['torch']} sees no {job.vendor} device. {advice}")
    gpus = []
    for index in range(module.device_count()):
        properties = module.get_device_properties(index)
        arch = device.vendor.architecture(properties)
        gpus.append({"name": properties.name, "arch": arch, "memory": properties.total_memory})
    facts["gpus"] = gpus
    facts["arch"] = ", ".join(sorted({gpu["arch"] for gpu in gpus})) or ", ".join(job.host_archs)
    facts["tf32"] = torch.get_float32_matmul_precision() != "highest"
    for index in range(len(gpus)):
        device.launch_kernel(f":{index}")


def _build(torch: Any) -> str:
    """Return torch's flavour, with the version of its toolkit."""
    for backend, vendor in vendors.by_backend().items():
        if version := vendor.build_version(torch):
            return f"{backend} {version}"
    return "cpu"


def _check_torch(job: Job, version: str, build: str) -> None:
    if job.backend and build.split(maxsplit=1)[0] != job.backend:
        raise JobError(
            f"torch {version} is a {build} build, and the {job.vendor} stack needs a {job.backend} one. "
            "Use another interpreter, or `--runtime auto`."
        )
    if job.release and _without_tag(version) != _without_tag(job.release):
        raise JobError(
            f"this environment has torch {version}, not {job.release}. "
            "Leave the release out to test it as it is, or use `--runtime auto`."
        )


def _check_wheels(job: Job, packages: dict[str, str], tritons: list[str]) -> None:
    if not job.wheels:
        return
    # The column's packages show what `setup` has changed.
    installed_by_job = {}
    if job.own_venv:
        installed_by_job = system.distributions_in_this_venv()
    differences = []
    for name, locked in job.wheels.items():
        installed = packages.get(name, "absent")
        if name not in installed_by_job and locked not in (installed, _without_tag(installed)):
            differences.append(f"{name} is {installed} instead of {locked}")
    for name in tritons:
        if name not in job.wheels and name not in installed_by_job:
            differences.append(f"{name} was added")
    if differences:
        raise JobError(
            f"the environment differs from its lock: {'; '.join(differences)}. "
            "Check the project's `setup` commands, or rebuild after `torchmatrix clean`."
        )


def _without_tag(version: str) -> str:
    return version.partition("+")[0]
