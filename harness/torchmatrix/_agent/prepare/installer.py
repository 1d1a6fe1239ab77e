"""What `pip` and `uv pip` do inside a job: run uv on the job's own venv, around the stack's packages."""

from __future__ import annotations

import fcntl
import hashlib
import importlib
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ..._protocol import stack_builds
from ..._protocol.job import CERTIFICATES_FILE, INSTALLER_VARIABLE
from ..job_folder import JobFolder
from . import system
from .placeholders import Placeholders

_CHANGING_COMMANDS = ("install", "uninstall", "sync")
_READING_COMMANDS = ("list", "freeze", "show", "check", "tree")
# These would lead out of the job's venv, or mean nothing to uv.
_DROPPED_OPTIONS = (
    *("--system", "--user", "--break-system-packages", "--no-warn-script-location", "--no-input", "--prefer-binary"),
    *("--use-pep517", "--no-color", "-y", "--yes"),
)
_DROPPED_OPTIONS_WITH_A_VALUE = ("--progress-bar", "--root-user-action", "--timeout", "--default-timeout", "--retries")
_IS_NESTED = "TORCHMATRIX_INSTALLER_IS_RUNNING"


def run_as_pip(root: str, arguments: list[str]) -> int:
    """Carry out a pip command. One that uv lacks, such as `download`, goes to the real pip if there is one."""
    folder = JobFolder(Path(root))
    if _command_in(arguments, (*_CHANGING_COMMANDS, *_READING_COMMANDS)):
        return _run_uv_pip(folder, arguments)
    if importlib.util.find_spec("pip._internal"):
        return int(importlib.import_module("pip._internal.cli.main").main(arguments))
    if arguments in (["--version"], ["-V"]):
        return subprocess.call([folder.job.uv, "--version"])
    return subprocess.call([folder.job.uv, "pip", *arguments], env=_variables(folder))


def run_as_uv(root: str, arguments: list[str]) -> int:
    """Carry out a uv command. A venv that the caller has made and activated is the caller's business."""
    folder = JobFolder(Path(root))
    if "pip" in arguments and _is_this_venv(os.environ.get("VIRTUAL_ENV", sys.prefix)):
        pip_arguments = list(arguments)
        pip_arguments.remove("pip")
        if _command_in(pip_arguments, (*_CHANGING_COMMANDS, *_READING_COMMANDS)):
            return _run_uv_pip(folder, pip_arguments)
    return subprocess.call([folder.job.uv, *arguments], env=_variables(folder))


def _command_in(arguments: list[str], commands: tuple[str, ...]) -> bool:
    """Tell whether the first word that is no option is one of these commands."""
    for word in arguments:
        if not word.startswith("-"):
            return word in commands
    return False


def _run_uv_pip(folder: JobFolder, typed_arguments: list[str]) -> int:
    arguments = _for_uv(typed_arguments)
    env = _variables(folder)
    if _IS_NESTED in env or _names_another_place(arguments):
        return subprocess.call([folder.job.uv, "pip", *arguments], env=env)

    env[_IS_NESTED] = "1"
    env["UV_PYTHON"] = sys.executable
    with (folder.root / "installer.lock").open("w") as lock, tempfile.TemporaryDirectory() as scratch:
        fcntl.flock(lock, fcntl.LOCK_EX)
        placeholders = Placeholders(folder.job)
        # The real pip would replace these commands, and could then replace torch.
        stack_builds.write(Path(scratch), placeholders.fixed_versions, 'exclude-dependencies = ["pip"]\n')
        env.update(stack_builds.variables(Path(scratch), sys.executable))
        if "PYTHONPATH" in os.environ:
            env["PYTHONPATH"] += os.pathsep + os.environ["PYTHONPATH"]
        with placeholders.in_place():
            status = subprocess.call([folder.job.uv, "pip", *arguments], env=env)
        if placeholders.fixed_but_installed:
            subprocess.call([folder.job.uv, "pip", "uninstall", "--quiet", *placeholders.fixed_but_installed], env=env)

    if placeholders.refusals:
        print(f"error: {' '.join(placeholders.refusals)}", file=sys.stderr)
        return 1
    if status and _command_in(arguments, _CHANGING_COMMANDS):
        print(_hint(folder, placeholders.fixed_versions), file=sys.stderr)
    return status


def _for_uv(arguments: list[str]) -> list[str]:
    kept = []
    words = iter(arguments)
    for word in words:
        if word in _DROPPED_OPTIONS_WITH_A_VALUE:
            next(words, "")
        elif word not in _DROPPED_OPTIONS and word.partition("=")[0] not in _DROPPED_OPTIONS_WITH_A_VALUE:
            kept.append(word)
    return kept


def _names_another_place(arguments: list[str]) -> bool:
    """Tell whether the command says where to install, and does not mean the job's venv."""
    for word, next_word in zip(arguments, [*arguments[1:], ""]):
        option, _, value = word.partition("=")
        if option in ("--target", "-t", "--prefix"):
            return True
        if option in ("--python", "-p"):
            python = value or next_word
            return not _is_this_venv(shutil.which(python) or python)
    return False


def _is_this_venv(path: str) -> bool:
    return Path(os.path.abspath(path)).is_relative_to(sys.prefix)


def _variables(folder: JobFolder) -> dict[str, str]:
    """Return uv's variables. Its cache is the stack's own, since it holds wheels that were built against one torch."""
    job = folder.job
    stack = job.cache_key or f"{sys.base_prefix} {system.installed_packages().get('torch')}"
    env = {
        "UV_CACHE_DIR": str(Path(job.cache, "uv", hashlib.sha256(stack.encode()).hexdigest()[:16])),
        "UV_LINK_MODE": "copy",  # a test that edits an installed file must not edit the cache
        "UV_SYSTEM_CERTS": "1",
        **json.loads(os.environ.get(INSTALLER_VARIABLE, "{}")),
        **os.environ,
    }
    if "PIP_INDEX_URL" in os.environ:
        env["UV_DEFAULT_INDEX"] = os.environ["PIP_INDEX_URL"]
    if (folder.root / CERTIFICATES_FILE).exists():
        env["SSL_CERT_FILE"] = str(folder.root / CERTIFICATES_FILE)
    if folder.options.cold or not job.has_network:
        env["UV_NO_CACHE"] = "1"
    if not job.has_network:
        env["UV_HTTP_RETRIES"] = "0"
    return env


def _hint(folder: JobFolder, fixed_versions: dict[str, str]) -> str:
    if not folder.job.has_network:
        return "hint: `network = false` holds for this command too. Name the package in `deps`."
    torch = f"torch {fixed_versions.get('torch', '')}".rstrip()
    return (
        f"hint: a job never changes the stack's {torch}, its triton or the vendor's libraries. "
        "If a requirement conflicts with those, loosen it, or pick another release with --torch."
    )
