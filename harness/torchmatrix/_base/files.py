"""Where torchmatrix keeps things, and how it writes them."""

import contextlib
import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import platformdirs

# Present in every folder that holds our reports. Such a folder is never copied into a job.
RESULTS_MARKER = ".torchmatrix-results"


def bundled(name: str) -> Path:
    """`docker` or `suites`: inside the package in a wheel, beside `harness` in a checkout."""
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "_data" / name
    return in_wheel if in_wheel.is_dir() else package.parents[1] / name


def cache_folder(*parts: str) -> Path:
    root = os.environ.get("TORCHMATRIX_CACHE_DIR") or platformdirs.user_cache_dir("torchmatrix")
    folder = Path(root).resolve().joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def saved_stacks_folder() -> Path:
    """What `repro` defines. It is not a cache: `clean` leaves it."""
    return Path(os.environ.get("TORCHMATRIX_DATA_DIR") or platformdirs.user_data_dir("torchmatrix"), "stacks")


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]


def folder_size(folder: Path) -> int:
    return sum(Path(parent, name).lstat().st_size for parent, _, names in os.walk(folder) for name in names)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Readers see the old file or the whole new one, and a failed write leaves the old one."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")
