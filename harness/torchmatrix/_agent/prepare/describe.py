"""Tells the host what an environment holds, and what a project requires where only its build backend knows."""

from __future__ import annotations

import email
import sys
from typing import Any

from ..._protocol.events import Description
from ..job_folder import JobFolder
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
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    events.send(Description(installed_packages(), python, project))


def _project_metadata(folder: JobFolder, events: EventSender) -> dict[str, Any]:
    """Ask the build backend. This happens inside the stack, where `setup.py` can import torch."""
    backend, *search_path = folder.job.build_backend
    output = folder.root / "metadata"
    output.mkdir()
    command = [sys.executable, "-c", _PREPARE_METADATA, backend, str(output), *search_path]
    env = {**base_environment(folder), **folder.job.build_env}
    run_logged(command, "reading the project's requirements", folder.project, env, events)
    metadata_file = next(output.glob("*.dist-info/METADATA"))
    fields = email.message_from_string(metadata_file.read_text(encoding="utf-8"))
    return {
        "name": fields["Name"],
        "requires": fields.get_all("Requires-Dist", []),
        "extras": fields.get_all("Provides-Extra", []),
    }
