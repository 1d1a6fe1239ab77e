"""Puts `pip`, `python -m pip` and `uv` into a job's venv, where they hide the caller's own. Each runs installer.py."""

from __future__ import annotations

import importlib.util
import shlex
import sys
from pathlib import Path

from ..job_folder import JobFolder
from . import overlay

_MAIN = """\
import sys

sys.path[0] = {agent!r}
from {package} import installer

sys.exit(installer.{function}({root!r}, sys.argv[1:]))
"""


def add_to(venv: Path, folder: JobFolder) -> None:
    """Write the commands into the venv."""
    package = overlay.site_packages(venv) / "pip"
    package.mkdir()
    (package / "__init__.py").write_text(_pip_module(), encoding="utf-8")
    for file_name, function in (("__main__.py", "run_as_pip"), ("_uv.py", "run_as_uv")):
        text = _MAIN.format(
            agent=str(folder.root / "agent"), package=__package__, function=function, root=str(folder.root)
        )
        (package / file_name).write_text(text, encoding="utf-8")

    modules = {"pip": "pip", "pip3": "pip", f"pip3.{sys.version_info.minor}": "pip", "uv": "pip._uv"}
    python = shlex.quote(str(venv / "bin" / "python"))
    for name, module in modules.items():
        script = venv / "bin" / name
        script.write_text(f'#!/bin/sh\nexec {python} -m {module} "$@"\n', encoding="utf-8")
        script.chmod(0o755)


def _pip_module() -> str:
    """Return the text of pip/__init__.py. If the environment has the real pip, its modules can still be imported."""
    real_pip = importlib.util.find_spec("pip")
    if real_pip is None or real_pip.origin is None:
        return ""
    origin = Path(real_pip.origin)
    return f"{origin.read_text(encoding='utf-8')}\n__path__.append({str(origin.parent)!r})\n"
