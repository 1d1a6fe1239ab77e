"""What can be learnt of the machine and the environment without importing torch."""

from __future__ import annotations

import getpass
import os
import platform
import re
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from ..._protocol.job import Job


def installed_packages() -> dict[str, str]:
    return {name: distribution.version for name, distribution in _distributions(sys.path).items()}


def distributions_in_this_venv() -> dict[str, metadata.Distribution]:
    """Return what the job has installed itself. This process must run in the job's venv."""
    return _distributions(filter(_is_in_this_venv, sys.path))


def distributions_behind_this_venv() -> dict[str, metadata.Distribution]:
    """Return what the stack and the project's layer hold. This process must run in the job's venv."""
    return _distributions(
        folder for folder in sys.path if folder.endswith("-packages") and not _is_in_this_venv(folder)
    )


def replaced_parts_of_torch(job: Job) -> list[str]:
    """Name the packages in the job's venv that hide the stack's torch, its triton or a vendor's library."""
    fixed_names = [name for name in distributions_in_this_venv() if re.fullmatch(job.fixed_pattern, name)]
    if not fixed_names:
        return []
    behind = distributions_behind_this_venv()
    has_triton = any(re.fullmatch(job.triton_pattern, name) for name in behind)
    replaced = []
    for name in fixed_names:
        if name in behind or name == "torch" or (has_triton and re.fullmatch(job.triton_pattern, name)):
            replaced.append(name)
    return replaced


def _is_in_this_venv(folder: str) -> bool:
    return Path(folder).is_relative_to(sys.prefix)


def _distributions(folders: Iterable[str]) -> dict[str, metadata.Distribution]:
    by_name: dict[str, metadata.Distribution] = {}
    for distribution in metadata.distributions(path=list(folders)):
        fields = distribution.metadata
        if "Name" in fields and "Version" in fields:
            name = re.sub(r"[-_.]+", "-", fields["Name"]).lower()
            by_name.setdefault(name, distribution)  # the first on the path is the one that gets imported
    return dict(sorted(by_name.items()))


def os_name() -> str:
    return _search_file("/etc/os-release", r'^PRETTY_NAME="(.*)"') or platform.system()


def cpu_name() -> str:
    return _search_file("/proc/cpuinfo", r"^model name\s*: (.*)") or platform.machine()


def user_name() -> str:
    """Return the user's name, or what Inductor calls a user who has none, as under Kubernetes."""
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid_{os.getuid()}"


def _search_file(path: str, pattern: str) -> str:
    try:
        text = Path(path).read_text(errors="replace")
    except OSError:
        return ""
    if match := re.search(pattern, text, re.MULTILINE):
        return match[1]
    return ""
