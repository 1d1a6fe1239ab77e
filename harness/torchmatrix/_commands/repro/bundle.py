"""Puts a column into one file, and takes it out again."""

import stat
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import MIB
from torchmatrix._commands.repro.enclosed import LAYOUT, SOURCE, Enclosure
from torchmatrix._results.model import Status
from torchmatrix._results.storage import folder, load
from torchmatrix._results.storage.record import LAYER, LOCK, PACKAGES, PLAN, RECORD, RESULTS

_MOST_BYTES = 1024 * MIB
_MOST_FILES = 100_000
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    NotImplementedError,  # an unknown compression
    RuntimeError,  # a password
    NotADirectoryError,  # one name for a file and a folder
    FileExistsError,
)


def one_column(path: Path) -> Path:
    """Find the column's folder that `path` means. A results folder will do, if it leaves no choice."""
    columns = load.column_folders(path)
    if not columns:
        raise UsageError(f"{path} holds no {RECORD}. Give a column's folder, such as results/columns/cuda.")
    if len(columns) == 1:
        return columns[0]
    failed = [column for column in columns if folder.read(column).column.status == Status.FAILED]
    if len(failed) == 1:
        return failed[0]
    raise UsageError(f"{path} holds several columns. Name one: {', '.join(map(str, columns))}.")


def pack(column: Path, file: Path, enclosure: Enclosure | None) -> None:
    """Write the pack. Logs stay behind: they are large, and may show more of the machine than its owner wants to."""
    if file.exists() and not zipfile.is_zipfile(file):
        raise UsageError(f"{file} exists, and is not an earlier pack. Choose another name with --out.")
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name in (RECORD, PLAN, RESULTS, PACKAGES, LOCK, LAYER):
            if (column / name).exists():
                archive.write(column / name, name)
        if enclosure is None:
            return
        archive.writestr(LAYOUT, enclosure.layout.model_dump_json())
        for name, path in enclosure.files.items():
            if path != file.resolve():
                archive.write(path, f"{SOURCE}/{name}")


def unpack(file: Path, target: Path) -> None:
    try:
        with zipfile.ZipFile(file) as archive:
            _check_entries(file, archive.infolist())
            for entry in archive.infolist():
                path = Path(archive.extract(entry, target))
                if _mode(entry) & stat.S_IXUSR:
                    path.chmod(0o755)
    except _DAMAGE as error:
        raise UsageError(f"{file} cannot be unpacked ({error}). Ask for it again.") from None


def _check_entries(file: Path, entries: Sequence[zipfile.ZipInfo]) -> None:
    # zipfile reads no more of an entry than its stated size.
    size = sum(entry.file_size for entry in entries)
    if len(entries) > _MOST_FILES or size > _MOST_BYTES:
        raise UsageError(f"{file} is over the limit of {_MOST_FILES:,} files or {_MOST_BYTES // MIB} MiB unpacked.")
    for entry in entries:
        name = PurePosixPath(entry.filename.replace("\\", "/"))
        if name.is_absolute() or ".." in name.parts or stat.S_ISLNK(_mode(entry)):
            raise UsageError(f"{file} is refused: `{entry.filename[:200]}` is a link, or points outside its folder.")


def _mode(entry: zipfile.ZipInfo) -> int:
    return entry.external_attr >> 16
