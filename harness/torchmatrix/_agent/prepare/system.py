"""What can be learnt of the machine and the environment without importing torch."""

from __future__ import annotations

import getpass
import os
import platform
import re
from importlib import metadata
from pathlib import Path


def installed_packages() -> dict[str, str]:
    versions: dict[str, str] = {}
    for distribution in metadata.distributions():
        fields = distribution.metadata
        if "Name" in fields and "Version" in fields:
            name = re.sub(r"[-_.]+", "-", fields["Name"]).lower()
            versions.setdefault(name, fields["Version"])  # the first on the path is the one that gets imported
    return dict(sorted(versions.items()))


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
