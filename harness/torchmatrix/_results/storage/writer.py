"""Writes a column folder as its job goes, so that a kill at any moment leaves something true."""

import base64
import json
import shutil
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from torchmatrix._base.errors import UsageError
from torchmatrix._base.files import RESULTS_MARKER, write_json, write_text
from torchmatrix._protocol.text import printable
from torchmatrix._results.junit import writer as junit_writer
from torchmatrix._results.storage import folder
from torchmatrix._results.storage.record import PACKAGES, PLAN, RECORD, RESULTS, ColumnRecord, folder_name

REPORT_FILES = ("report.html", "report.md", "report.json", "junit.xml")
_OWN_MARKER = ".torchmatrix-column"


def prepare_results_folder(out: Path) -> None:
    """Refuses a folder in which someone else's files would be overwritten."""
    is_ours = (out / RESULTS_MARKER).exists() or any(out.glob(f"columns/*/{RECORD}"))
    if not is_ours and (taken := [name for name in REPORT_FILES if (out / name).exists()]):
        raise UsageError(f"{out / taken[0]} was not written by torchmatrix. Choose another folder with --out.")
    try:
        if not out.exists():
            out.mkdir(parents=True, exist_ok=True)
            (out / ".gitignore").write_text("*\n", encoding="utf-8")
        (out / RESULTS_MARKER).touch()
        (out / ".locks").mkdir(exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"{out} cannot hold the results: {error.strerror}. Choose another folder with --out."
        ) from None


def _clear(path: Path) -> None:
    if path.exists():
        is_ours = (path / RECORD).is_file() or (path / _OWN_MARKER).exists()
        if path.is_symlink() or not path.is_dir() or (not is_ours and any(path.iterdir())):
            raise UsageError(f"{path} was not made by torchmatrix, so it is left alone. Use another --out or --label.")
        shutil.rmtree(path)


class ColumnWriter:
    def __init__(self, out: Path, record: ColumnRecord) -> None:
        self.record = record
        self.folder = out / "columns" / folder_name(record.id, record.shard)
        # The same column, split in another way.
        for other in (self.folder.with_name(record.id), *self.folder.parent.glob(f"{record.id}.shard-*-of-*")):
            if other == self.folder or not other.name.endswith(f"-of-{record.shard[1]}"):
                _clear(other)
        self.folder.mkdir(parents=True)
        (self.folder / _OWN_MARKER).touch()
        self.save()

    def save(self) -> None:
        write_json(self.folder / RECORD, self.record.model_dump(mode="json"))

    def write(self, name: str, text: str) -> None:
        write_text(self.folder / name, text)

    def append(self, name: str, line: str) -> None:
        with (self.folder / name).open("a", encoding="utf-8") as file:
            file.write(f"{printable(line)}\n")

    def set_packages(self, packages: Mapping[str, str]) -> None:
        self.write(PACKAGES, "".join(f"{name}=={version}\n" for name, version in packages.items()))

    def set_plan(self, tests: list[str], elsewhere: list[str]) -> None:
        write_json(self.folder / PLAN, {"tests": tests, "elsewhere": elsewhere})

    def add_result(self, test: str, result: Mapping[str, Any]) -> None:
        self.append(RESULTS, json.dumps({"id": test, **result}))

    def add_to_artifact(self, name: str, data: str) -> None:
        path = PurePosixPath(name)
        if not path.is_absolute() and ".." not in path.parts:
            target = self.folder / "artifacts" / path
            target.parent.mkdir(parents=True, exist_ok=True)
            with target.open("ab") as file:
                file.write(base64.b64decode(data))

    def finish(self) -> None:
        self.record.finished = True
        self.save()
        column = folder.read(self.folder).column
        self.record.status, self.record.reason = column.status, "\n".join(column.reasons)
        self.save()
        junit_writer.write([column], self.folder / "junit.xml", merged=False)
