"""What GitHub Actions and GitLab CI can show beyond plain text: folds, annotations and a step summary."""

import contextlib
import os
import time
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from torchmatrix._protocol.text import printable
from torchmatrix._report import markdown, words
from torchmatrix._results.analysis.matrix import Matrix
from torchmatrix._results.model import current_columns

_MOST_ANNOTATIONS = 10  # GitHub shows no more for one step
_MESSAGE_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY_ESCAPES = _MESSAGE_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})
_ERASE_LINE = "\x1b[0K"


class _Annotation(NamedTuple):
    title: str
    message: str
    file: str = ""


@contextlib.contextmanager
def inert_output() -> Iterator[None]:
    """Keep GitHub from taking a line that a test printed for a workflow command."""
    if not _on_github():
        yield
        return
    token = uuid.uuid4().hex
    print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        print(f"::{token}::", flush=True)


def print_fold(title: str, lines: Iterable[str]) -> None:
    """Print lines in a section that the CI system's log shows collapsed. Print nothing outside CI."""
    if _on_github():
        start = f"::group::{printable(title).translate(_MESSAGE_ESCAPES)}"
        end = "::endgroup::"
    elif os.environ.get("GITLAB_CI"):
        section = f"{int(time.time())}:{uuid.uuid4().hex}"
        start = f"{_ERASE_LINE}section_start:{section}[collapsed=true]\r{_ERASE_LINE}{title}"
        end = f"{_ERASE_LINE}section_end:{section}\r{_ERASE_LINE}"
    else:
        return
    print(start)
    with inert_output():
        print("\n".join(lines))
    print(end, flush=True)


def annotate(matrix: Matrix) -> None:
    """On GitHub, write the step summary, and annotate the incomplete columns and the new causes."""
    if not _on_github():
        return
    if summary_path := os.environ.get("GITHUB_STEP_SUMMARY"):
        # The file is this step's own, and has a size limit, so it is replaced rather than appended to.
        Path(summary_path).write_text(markdown.render(matrix), encoding="utf-8")
    for annotation in _annotations(matrix)[:_MOST_ANNOTATIONS]:
        print(_workflow_command(annotation))


def _on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def _annotations(matrix: Matrix) -> list[_Annotation]:
    annotations = []
    for column in current_columns(matrix.columns):
        if column.reasons and column.leaves_run_incomplete:
            annotations.append(_Annotation(f"{column.id} is {column.status}", "\n".join(column.reasons)))
    for cause in matrix.problems:
        test = matrix.rows[cause.cells[0].row].id
        file = ""
        if ".py" in test:
            file = test.partition("::")[0]
        annotations.append(_Annotation(words.reach(matrix, cause.cells), f"{test}\n{cause.message}", file))
    return annotations


def _workflow_command(annotation: _Annotation) -> str:
    properties = []
    for name, value in (("file", annotation.file), ("title", annotation.title)):
        if value:
            properties.append(f"{name}={printable(value).translate(_PROPERTY_ESCAPES)}")
    message = printable(annotation.message).translate(_MESSAGE_ESCAPES)
    return f"::error {','.join(properties)}::{message}"
