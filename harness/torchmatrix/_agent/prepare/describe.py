"""Tells the host what an environment holds, and what a project requires where only its build backend knows."""

from __future__ import annotations

import json
import sys
from importlib import metadata
from typing import Any
from urllib.parse import unquote, urlsplit

from ..._protocol.events import Description
from ..job_folder import JobError, JobFolder
from ..processes.events import EventSender
from .commands import run_logged
from .environment import base_environment
from .system import installed_packages

_PREPARE_METADATA = """\
import importlib, sys
backend, folder, *paths = sys.argv[1:]
sys.path[:0] = paths
module, _, attribute = backend.partition(":")
hooks = importlib.import_module(module)
if attribute:
    hooks = getattr(hooks, attribute)
hooks.prepare_metadata_for_build_wheel(folder)
"""


def describe(folder: JobFolder, events: EventSender) -> None:
    project = {}
    if folder.job.build_backend:
        project = _project_metadata(folder, events)
    elif folder.job.described_package:
        distribution = _installed(folder.job.described_package)
        project = {**_requirements_of(distribution), "version": distribution.version}
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    events.send(Description(installed_packages(), python, project))


def _project_metadata(folder: JobFolder, events: EventSender) -> dict[str, Any]:
    """Ask the build backend. This happens inside the stack, where `setup.py` can import torch."""
    backend, *search_path = folder.job.build_backend
    output = folder.root / "metadata"
    output.mkdir()
    command = [sys.executable, "-c", _PREPARE_METADATA, backend, str(output), *search_path]
    env = base_environment(folder)
    if folder.job.local_packages:
        (package,) = folder.job.local_packages
        what = f"reading the requirements of {package.label}"
        run_logged(command, what, folder.root / package.path, {**env, **package.build_env}, events)
    else:
        what = "reading the project's requirements"
        run_logged(command, what, folder.project, {**env, **folder.job.build_env}, events)
    return _requirements_of(metadata.PathDistribution(next(output.glob("*.dist-info"))))


def _requirements_of(distribution: metadata.Distribution) -> dict[str, Any]:
    fields = distribution.metadata
    return {
        "name": fields["Name"],
        "requires": fields.get_all("Requires-Dist", []),
        "extras": fields.get_all("Provides-Extra", []),
    }


def _installed(name_or_url: str) -> metadata.Distribution:
    """Find an installed package by its name, or by the URL that it came from."""
    if "://" not in name_or_url:
        return metadata.distribution(name_or_url)
    url = unquote(name_or_url)
    for distribution in metadata.distributions():
        origin = json.loads(distribution.read_text("direct_url.json") or "{}")
        if "url" not in origin or unquote(urlsplit(origin["url"]).path) not in url:
            continue
        if origin.get("subdirectory", "") == url.partition("subdirectory=")[2].partition("&")[0]:
            return distribution
    raise JobError("a package that was built from a URL is not in the environment. Write it as `name @ URL`.")
