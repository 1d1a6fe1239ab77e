"""The folder that `--out` names: claiming it, and setting aside what a run is about to replace."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import filelock

from torchmatrix._base.errors import UsageError
from torchmatrix._base.files import RESULTS_MARKER
from torchmatrix._results.storage.record import COLUMN_MARKER, RECORD

REPORT_FILES = ("report.html", "report.md", "report.json", "junit.xml", "report-badge.svg")
# Stands at the top of our coverage.xml. Other tools write a file of that name too.
COVERAGE_SIGN = "torchmatrix"
_TOP_OF_A_FILE = 100


def prepare(out: Path) -> None:
    """Make the folder ours. Refuse one in which someone else's files would be overwritten."""
    is_ours = (out / RESULTS_MARKER).exists() or any(out.glob(f"columns/*/{RECORD}"))
    for name in REPORT_FILES:
        if not is_ours and (out / name).exists():
            raise UsageError(f"{out / name} was not written by torchmatrix. Choose another folder with --out.")
    try:
        if not out.exists():
            out.mkdir(parents=True, exist_ok=True)
            (out / ".gitignore").write_text("*\n", encoding="utf-8")
        (out / RESULTS_MARKER).touch()
        (out / ".locks").mkdir(exist_ok=True)
    except OSError as error:
        advice = "Choose another folder with --out."
        raise UsageError(f"{out} cannot hold the results: {error.strerror}. {advice}") from None


def coverage_file(out: Path) -> Path:
    """Return the place for the combined coverage, which is never that of another tool's file."""
    path = out / "coverage.xml"
    if path.exists():
        with path.open("rb") as file:
            if f'version="{COVERAGE_SIGN}"'.encode() not in file.read(_TOP_OF_A_FILE):
                return out / "torchmatrix-coverage.xml"
    return path


def column_lock_file(out: Path, folder_name: str) -> Path:
    return out / ".locks" / folder_name


def merge_lock(out: Path) -> filelock.BaseFileLock:
    """Return the lock for the reports. It is held only briefly, so an interrupt need not end the wait for it."""
    return filelock.FileLock(out / ".locks" / ".merge")


def folders_replaced_by(column_folder: Path, column_id: str, shard_count: int) -> list[Path]:
    """List the folders that a new one replaces: its own earlier self, and the same column split in another way."""
    columns = column_folder.parent
    replaced = []
    for candidate in (columns / column_id, *columns.glob(f"{column_id}.shard-*-of-*")):
        is_sibling_shard = candidate != column_folder and candidate.name.endswith(f"-of-{shard_count}")
        if candidate.exists() and not is_sibling_shard:
            _check_that_it_is_ours(candidate)
            replaced.append(candidate)
    return replaced


def _check_that_it_is_ours(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        has_our_files = (path / RECORD).is_file() or (path / COLUMN_MARKER).exists()
        if has_our_files or not any(path.iterdir()):
            return
    raise UsageError(f"{path} was not made by torchmatrix, so it is left alone. Use another --out or --label.")


class EarlierResults:
    """What a run replaces, kept out of sight until pytest has accepted the run's arguments.

    So a run that is killed leaves no older report to pass for its own, and one that is refused changes nothing.
    """

    def __init__(self, out: Path, column_folders: Sequence[Path], replaced: Sequence[Path]) -> None:
        """Set the reports and the replaced folders aside. The caller holds the columns' locks and the merge lock."""
        self._out = out
        self._column_folders = column_folders
        self._hideout = out / ".earlier" / column_folders[0].name
        self._reports = [*(out / name for name in REPORT_FILES), coverage_file(out)]
        self.existed = any(out.glob("columns/*/")) or any(path.exists() for path in self._reports)
        self.drop()  # a killed run's
        (self._hideout / "columns").mkdir(parents=True)
        for path in dict.fromkeys([*replaced, *self._reports]):
            if path.exists():
                path.rename(self._hideout / path.relative_to(out))

    def drop(self) -> None:
        shutil.rmtree(self._hideout, ignore_errors=True)

    def restore(self) -> bool:
        """Undo the run. Return False if another run has written the reports meanwhile, so that they need merging."""
        for folder in self._column_folders:
            shutil.rmtree(folder, ignore_errors=True)
        for folder in (self._hideout / "columns").iterdir():
            folder.rename(self._out / "columns" / folder.name)
        reports_are_ours = not any(path.exists() for path in self._reports)
        for path in self._reports:
            if reports_are_ours and (self._hideout / path.name).exists():
                (self._hideout / path.name).rename(path)
        self.drop()
        return reports_are_ours
