"""Asks a project's build backend for its requirements, inside the stack, where `setup.py` can import torch."""

from __future__ import annotations

import email
import sys
from pathlib import Path

from ..processes.events import Events
from .install import run_logged

_PREPARE = """\
import importlib, sys
backend, folder, *paths = sys.argv[1:]
sys.path[:0] = paths
module, _, attribute = backend.partition(":")
hooks = importlib.import_module(module)
(getattr(hooks, attribute) if attribute else hooks).prepare_metadata_for_build_wheel(folder)
"""


def project_metadata(root: Path, backend: list[str], env: dict[str, str], events: Events) -> dict[str, object]:
    """`backend` is the build backend's name, followed by its search path."""
    folder = root / "metadata"
    folder.mkdir()
    command = [sys.executable, "-c", _PREPARE, backend[0], str(folder), *backend[1:]]
    run_logged(command, "reading the project's requirements", root / "project", env, events)
    fields = email.message_from_string(next(folder.glob("*.dist-info/METADATA")).read_text(encoding="utf-8"))
    return {
        "name": fields["Name"],
        "requires": fields.get_all("Requires-Dist", []),
        "extras": fields.get_all("Provides-Extra", []),
    }
