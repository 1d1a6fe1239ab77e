"""A column in one file, and back."""

import stat
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import MIB
from torchmatrix._project.files import Project
from torchmatrix._results.storage import folder, load
from torchmatrix._results.storage.record import LAYER, LOCK, PACKAGES, PLAN, RECORD, RESULTS

SOURCE = "source"
_MOST_BYTES = 1024 * MIB
_MOST_FILES = 100_000


def one_column(path: Path) -> Path:
    """A results folder will do, if it leaves no choice."""
    found = load.column_folders(path)
    failing = [column for column in found if folder.read(column).column.status == "failed"]
    for candidates in (found, failing):
        if len(candidates) == 1:
            return candidates[0]
    if not found:
        raise UsageError(f"{path} holds no {RECORD}. Give a column's folder, such as results/columns/cuda.")
    raise UsageError(f"{path} holds several columns. Name one: {', '.join(map(str, found))}.")


def pack(column: Path, file: Path, project: Project | None) -> None:
    """Logs stay behind: they are large, and may show more of the machine than its owner wants to."""
    if file.exists() and not zipfile.is_zipfile(file):
        raise UsageError(f"{file} exists, and is not an earlier pack. Choose another name with --out.")
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name in (RECORD, PLAN, RESULTS, PACKAGES, LOCK, LAYER):
            if (column / name).exists():
                archive.write(column / name, name)
        if project is not None:
            for name in project.files:
                path = (project.root / name).resolve()
                if path.is_file() and path.is_relative_to(project.root) and path != file.resolve():
                    archive.write(path, f"{SOURCE}/{name}")


def unpack(file: Path, target: Path) -> None:
    try:
        with zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            # zipfile reads no more of an entry than its stated size.
            if len(entries) > _MOST_FILES or sum(entry.file_size for entry in entries) > _MOST_BYTES:
                raise UsageError(
                    f"{file} is over the limit of {_MOST_FILES:,} files or {_MOST_BYTES // MIB} MiB unpacked."
                )
            for entry in entries:
                name = PurePosixPath(entry.filename.replace("\\", "/"))
                if name.is_absolute() or ".." in name.parts or stat.S_ISLNK(entry.external_attr >> 16):
                    raise UsageError(
                        f"{file} is refused: `{entry.filename[:200]}` is a link, or points outside its folder."
                    )
            for entry in entries:
                path = Path(archive.extract(entry, target))
                if entry.external_attr >> 16 & stat.S_IXUSR:
                    path.chmod(0o755)
    except (
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        NotImplementedError,
        RuntimeError,
        NotADirectoryError,
        FileExistsError,
    ) as error:
        raise UsageError(f"{file} cannot be unpacked ({error}). Ask for it again.") from None
