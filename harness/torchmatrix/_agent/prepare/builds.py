"""Keeps what a build of the project made, and puts it into a later job's folder."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import tempfile
from pathlib import Path


def files_below(folder: Path) -> set[Path]:
    files: set[Path] = set()
    for parent, _, names in os.walk(folder):
        files.update(Path(parent, name) for name in names if not name.endswith(".pyc"))
    return files


def store(cache: Path, root: Path, made: set[Path], sources: set[Path]) -> None:
    """Keep the files that a build made below `root`."""
    # The cache's key leaves Python files out. One that the build compiled or copied is an input after all.
    made_modules = {path.name.partition(".")[0] for path in made if path.suffix in (".so", ".py")}
    inputs = {}
    for path in sources:
        if path.suffix == ".py" and path.stem in made_modules:
            inputs[str(path.relative_to(root))] = _digest(path)
    cache.parent.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(dir=cache.parent))
    for path in made:
        if path.suffix != ".o":
            _copy(path, draft / "files" / path.relative_to(root))
    (draft / "build.json").write_text(json.dumps({"root": str(root), "inputs": inputs}))
    shutil.rmtree(cache, ignore_errors=True)
    try:
        draft.rename(cache)
    except OSError:  # another job has just stored the same build
        shutil.rmtree(draft)


def restore(cache: Path, root: Path) -> bool:
    """Put a kept build below `root`. Return False if there is none, or if its inputs have changed."""
    try:
        build = json.loads((cache / "build.json").read_text())
    except FileNotFoundError:
        return False
    if any(_digest(root / name) != digest for name, digest in build["inputs"].items()):
        return False
    for path in files_below(cache / "files"):
        target = root / path.relative_to(cache / "files")
        _copy(path, target)
        if target.is_symlink() or target.suffix == ".so":
            continue
        content = target.read_bytes()
        if b"\0" not in content:  # .pth files and scripts name the job's folder
            target.write_bytes(content.replace(os.fsencode(build["root"]), bytes(root)))
    return True


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(source, target, follow_symlinks=False)


def _digest(path: Path) -> str:
    if not path.is_file():
        return ""
    return hashlib.sha256(path.read_bytes()).hexdigest()
