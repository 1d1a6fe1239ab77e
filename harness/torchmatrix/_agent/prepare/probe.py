"""Proves that the environment is the one asked for and that its device runs a kernel, and records the facts."""

from __future__ import annotations

import contextlib
import importlib.util
import platform
import re
import traceback
from importlib import metadata
from pathlib import Path
from typing import Any

from ..._protocol.job import TRITON_PROVIDER, Job, JobError, Record
from ..._protocol.journal import Journal
from ..observers import device


def installed_packages() -> dict[str, str]:
    found: dict[str, str] = {}
    for distribution in metadata.distributions():
        fields = distribution.metadata
        if "Name" in fields and "Version" in fields:
            # The first on the path is the one that gets imported.
            found.setdefault(re.sub(r"[-_.]+", "-", fields["Name"]).lower(), fields["Version"])
    return dict(sorted(found.items()))


def report(job: Job, journal: Journal) -> None:
    packages = installed_packages()
    facts: Record = {"python": platform.python_version(), "os": _os_name(), "cpu": cpu_name(), "device": job.device}
    problem = ""
    try:
        _examine(job, packages, facts)
    except JobError as error:
        problem = str(error)
    except Exception as error:
        traceback.print_exc()
        problem = f"torch cannot run a kernel on {job.device}: {type(error).__name__}: {error}"
    journal.write("facts", facts=facts, packages=packages, problem=problem)


def _examine(job: Job, packages: dict[str, str], facts: Record) -> None:
    absent = [name for name in ("torch", "pytest", "xdist") if importlib.util.find_spec(name) is None]
    if absent:
        names = " ".join(absent).replace("xdist", "pytest-xdist")
        raise JobError(f"this environment lacks {names}. Install that, or let `--runtime venv` build an environment.")
    import torch

    tritons = [f"{name} {version}" for name, version in packages.items() if TRITON_PROVIDER.fullmatch(name)]
    facts.update(
        torch=str(torch.__version__),
        torch_commit=torch.version.git_version,
        build=_build(torch),
        triton=", ".join(tritons) or None,
        xformers=packages.get("xformers"),
        numpy=packages.get("numpy"),
    )
    _check_wheels(job, packages, facts)
    if job.device == "cpu":
        with contextlib.suppress(AttributeError):
            facts["arch"] = torch.backends.cpu.get_cpu_capability().lower()
        device.launch_kernel("cpu")
        return
    backend = getattr(torch, job.device)
    if not backend.is_available():
        raise JobError(
            f"torch {facts['torch']} sees no {job.vendor} device. Run `torchmatrix doctor`, or try `--device cpu`."
        )
    facts["gpus"] = [_gpu(backend.get_device_properties(index), job) for index in range(backend.device_count())]
    facts["arch"] = ", ".join(sorted({gpu["arch"] for gpu in facts["gpus"]}))
    facts["tf32"] = torch.get_float32_matmul_precision() != "highest"
    for index in range(len(facts["gpus"])):
        device.launch_kernel(f"{job.device}:{index}")


def _build(torch: Any) -> str:
    for attribute, flavour in (("hip", "rocm"), ("xpu", "xpu"), ("cuda", "cuda")):
        if version := getattr(torch.version, attribute, None):
            return f"{flavour} {version}"
    return "cpu"


def _check_wheels(job: Job, packages: dict[str, str], facts: Record) -> None:
    if job.backend and facts["build"].split()[0] != job.backend:
        raise JobError(
            f"torch {facts['torch']} is a {facts['build']} build, and the {job.vendor} stack needs a {job.backend} "
            "one. Use another interpreter, or `--runtime auto`."
        )
    if job.release and facts["torch"].partition("+")[0] != job.release.partition("+")[0]:
        raise JobError(
            f"this environment has torch {facts['torch']}, not {job.release}. "
            "Leave the release out to test it as it is, or use `--runtime auto`."
        )
    wrong = [
        f"{name} is {packages.get(name, 'absent')} instead of {version}"
        for name, version in job.wheels.items()
        if version not in (packages.get(name), packages.get(name, "").partition("+")[0])
    ]
    if job.wheels:
        wrong += [
            f"{name} was added" for name in packages if TRITON_PROVIDER.fullmatch(name) and name not in job.wheels
        ]
    if wrong:
        raise JobError(
            f"the environment differs from its lock: {'; '.join(wrong)}. "
            "Check the project's `setup` commands, or rebuild after `torchmatrix clean`."
        )


def _gpu(properties: Any, job: Job) -> Record:
    if job.backend == "rocm":
        arch = properties.gcnArchName.partition(":")[0]
    elif job.device == "cuda":
        arch = f"sm_{properties.major}{properties.minor}"
    else:
        arch = ""  # torch gives Intel's as a bare number; the host names it from the PCI id
    return {"name": properties.name, "arch": arch, "memory": properties.total_memory}


def _field(path: str, pattern: str) -> str:
    try:
        match = re.search(pattern, Path(path).read_text(errors="replace"), re.MULTILINE)
    except OSError:
        return ""
    return match[1] if match else ""


def _os_name() -> str:
    return _field("/etc/os-release", r'^PRETTY_NAME="(.*)"') or platform.system()


def cpu_name() -> str:
    return _field("/proc/cpuinfo", r"^model name\s*: (.*)") or platform.machine()
