"""Puts together a job's folder: job.json, the agent and the project."""

import contextlib
import io
import shutil
import tarfile
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import IO

from torchmatrix._project.files import Project
from torchmatrix._protocol.job import Job
from torchmatrix._runtimes.agent_files import agent_files

Files = Mapping[str, Path | bytes]


def job_files(job: Job, project: Project) -> Files:
    return {
        **agent_files(job),
        **{f"project/{name}": project.root / name for name in project.files},
        **{f"project/{name}": content for name, content in project.added.items()},
    }


def write_folder(folder: Path, files: Files) -> None:
    (folder / "project").mkdir(parents=True)
    for name, content in files.items():
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            target.write_bytes(content)
        else:
            shutil.copy2(content, target, follow_symlinks=False)
            if not target.is_symlink():
                target.chmod(target.stat().st_mode | 0o600)


@contextlib.contextmanager
def as_tar(files: Files, owner: int) -> Iterator[IO[bytes]]:
    """Modes are made plain, so that a umask or a read-only checkout changes nothing."""
    with tempfile.TemporaryFile() as file:
        with tarfile.open(fileobj=file, mode="w") as archive:

            def add(entry: tarfile.TarInfo, content: IO[bytes] | None = None) -> None:
                entry.uid = entry.gid = owner
                entry.uname = entry.gname = ""
                entry.mode = 0o755 if entry.isdir() or entry.mode & 0o100 else 0o644
                archive.addfile(entry, content)

            for folder in sorted({str(parent) for name in files for parent in PurePosixPath(name).parents} - {"."}):
                entry = tarfile.TarInfo(folder)
                entry.type, entry.mtime = tarfile.DIRTYPE, int(time.time())
                add(entry)
            for name, source in files.items():
                if isinstance(source, bytes):
                    entry = tarfile.TarInfo(name)
                    entry.size = len(source)
                    add(entry, io.BytesIO(source))
                elif source.is_symlink():
                    add(archive.gettarinfo(source, name))
                else:
                    with source.open("rb") as content:
                        add(archive.gettarinfo(source, name), content)
        file.seek(0)
        yield file
