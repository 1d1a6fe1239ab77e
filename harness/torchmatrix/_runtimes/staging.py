"""Puts together a job's folder, on a disk or in a tar archive: job.json, the agent and the project."""

import contextlib
import io
import posixpath
import shutil
import stat
import tarfile
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from torchmatrix._base.errors import writing_to
from torchmatrix._project.files import Project, of_package
from torchmatrix._protocol.job import CERTIFICATES_FILE, Job, LocalPackage
from torchmatrix._runtimes.agent_files import agent_files


@dataclass(frozen=True)
class Link:
    text: str


class Folder:
    """A folder that is made even if nothing is in it."""


# A Path stands for the file's content, even if it is a link.
Content = Path | bytes | Link | Folder
Files = Mapping[str, Content]


def job_files(job: Job, project: Project, certificates: bytes = b"") -> Files:
    """Return all that is in a job's folder, by its path there."""
    files: dict[str, Content] = dict(agent_files(job))
    files.update(_copy_of(project, f"project/{project.folder_in_copy}"))
    for package in job.local_packages:
        files.update(_copy_of_package(package))
    if certificates:
        files[CERTIFICATES_FILE] = certificates
    return files


def _copy_of_package(package: LocalPackage) -> Files:
    if not package.origin:
        return {}
    origin = Path(package.origin)
    if origin.is_file():
        return {package.path: origin}
    return _copy_of(of_package(origin), package.path)


def _copy_of(project: Project, place: str) -> Files:
    contents: dict[str, Content] = {".": Folder()}
    for name in project.folders:
        contents[name] = Folder()
    for name in project.files:
        contents[name] = project.root / name
    for name, text in project.links.items():
        contents[name] = Link(text)
    contents.update(project.added)
    return {posixpath.normpath(f"{place}/{name}"): content for name, content in contents.items()}


def write_folder(folder: Path, files: Files) -> None:
    for name, content in files.items():
        target = folder / name
        target.parent.mkdir(parents=True, exist_ok=True)
        with writing_to(target):
            _write(target, content)


def _write(target: Path, content: Content) -> None:
    if isinstance(content, Folder):
        target.mkdir(exist_ok=True)
    elif isinstance(content, Link):
        target.symlink_to(content.text)
    elif isinstance(content, bytes):
        target.write_bytes(content)
    else:
        shutil.copy2(content, target)
        target.chmod(target.stat().st_mode | stat.S_IRUSR | stat.S_IWUSR)  # the checkout may be read-only


@contextlib.contextmanager
def as_tar(files: Files, owner: int) -> Iterator[IO[bytes]]:
    """Yield a tar archive of the files. Their modes are made plain, so that a umask changes nothing."""
    contents = dict(files)
    for name in files:
        for parent in PurePosixPath(name).parents[:-1]:
            contents.setdefault(str(parent), Folder())

    with tempfile.TemporaryFile() as file:
        with writing_to(Path(tempfile.gettempdir())):
            with tarfile.open(fileobj=file, mode="w") as archive:
                for name in sorted(contents):
                    _add_to_tar(archive, name, contents[name], owner)
            file.seek(0)  # which writes what is still in the buffer
        yield file


def _add_to_tar(archive: tarfile.TarFile, name: str, content: Content, owner: int) -> None:
    entry = tarfile.TarInfo(name)
    entry.uid = owner
    entry.gid = owner
    entry.mode = 0o644
    if isinstance(content, Folder):
        entry.type = tarfile.DIRTYPE
        entry.mode = 0o755
        entry.mtime = int(time.time())
        archive.addfile(entry)
    elif isinstance(content, Link):
        entry.type = tarfile.SYMTYPE
        entry.linkname = content.text
        archive.addfile(entry)
    elif isinstance(content, bytes):
        entry.size = len(content)
        archive.addfile(entry, io.BytesIO(content))
    else:
        status = content.stat()
        entry.size = status.st_size
        # A fraction needs an extended header, and `docker build` does not recognize an archive that starts with one.
        entry.mtime = int(status.st_mtime)
        if status.st_mode & stat.S_IXUSR:
            entry.mode = 0o755
        with content.open("rb") as source:
            archive.addfile(entry, source)
