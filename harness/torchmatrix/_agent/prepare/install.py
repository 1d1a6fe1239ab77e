"""Installs the job's copy of the project against the stack's own torch, and caches what the build made."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from ..._protocol.job import Job, JobError
from ..processes.events import Events
from . import overlay


def run_logged(command: Sequence[str], what: str, cwd: Path, env: dict[str, str], events: Events) -> None:
    # A file, not a pipe: a command may leave a server running that keeps its output open.
    with tempfile.TemporaryFile() as log:
        status = subprocess.call(command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        log.seek(0)
        output = log.read().decode(errors="replace")
    events.log(output)
    if status:
        raise JobError(f"{what} failed with status {status}:\n" + "\n".join(output.splitlines()[-15:]))


def install_project(root: Path, job: Job, env: dict[str, str], events: Events) -> Path:
    """Returns an interpreter that has the project. The install is editable, so extensions land beside their source."""
    project = root / "project"
    python = overlay.create(root / "venv", sys.executable)
    stored = Path(job.cache, "builds", job.build_key)
    if not job.cold and _restore(stored, root):
        return python
    events.send("step", text="installing the project")
    sources = _files(project)
    before = sources | _files(root / "venv")
    command = [job.uv, "pip", "install", "--python", str(python), "--no-config", "--no-cache", "--offline"]
    command += ["--no-deps", "--no-build-isolation", "--editable", "."]
    try:
        run_logged(command, "installing the project", project, {**env, **job.build_env}, events)
    except JobError as error:
        raise JobError(f"{error}\nAdd what the build lacks to `deps` or `apt`, or set `install = false`.") from None
    _store(stored, root, (_files(project) | _files(root / "venv")) - before, sources)
    return python


def _files(folder: Path) -> set[Path]:
    return {Path(parent, name) for parent, _, names in os.walk(folder) for name in names if not name.endswith(".pyc")}


def _digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else ""


def _store(stored: Path, root: Path, made: set[Path], sources: set[Path]) -> None:
    # The key leaves Python files out. One that the build compiled or copied is an input after all.
    stems = {path.name.partition(".")[0] for path in made if path.suffix in (".so", ".py")}
    inputs = {
        str(path.relative_to(root)): _digest(path) for path in sources if path.suffix == ".py" and path.stem in stems
    }
    stored.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=stored.parent))
    for path in made:
        if path.suffix != ".o":
            target = draft / "files" / path.relative_to(root)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, target, follow_symlinks=False)
    (draft / "build.json").write_text(json.dumps({"root": str(root), "inputs": inputs}))
    shutil.rmtree(stored, ignore_errors=True)
    try:
        draft.rename(stored)
    except OSError:  # another job has just stored the same build
        shutil.rmtree(draft)


def _restore(stored: Path, root: Path) -> bool:
    try:
        build = json.loads((stored / "build.json").read_text())
    except FileNotFoundError:
        return False
    if any(_digest(root / name) != digest for name, digest in build["inputs"].items()):
        return False
    for path in _files(stored / "files"):
        target = root / path.relative_to(stored / "files")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, target, follow_symlinks=False)
        if not target.is_symlink() and target.suffix != ".so":
            content = target.read_bytes()
            if b"\0" not in content:  # .pth files and scripts name the job's folder
                target.write_bytes(content.replace(os.fsencode(build["root"]), bytes(root)))
    return True
