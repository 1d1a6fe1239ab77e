"""Digests of files and values, and writes that never leave half a file."""

import contextlib
import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from torchmatrix._base.errors import writing_to

# Present in every folder that holds our reports. Such a folder is never copied into a job.
RESULTS_MARKER = ".torchmatrix-results"


def digest(*values: object) -> str:
    """Return a short hash of the values. Image tags and venv names are made of it, so it must never change."""
    text = json.dumps(values, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def folder_size(folder: Path) -> int:
    """Count the bytes of all files in a folder, without following links."""
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            size += Path(parent, name).lstat().st_size
    return size


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """Open a text file that takes the place of `path` once it is complete. A failed write leaves the old file."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        with writing_to(path), draft.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text)


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")
