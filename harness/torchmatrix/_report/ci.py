"""What GitHub Actions and GitLab CI can show beyond plain text: folds, annotations and a step summary."""

import contextlib
import os
import re
import time
import uuid
from collections.abc import Iterable, Iterator

from torchmatrix._protocol.text import printable
from torchmatrix._report import markdown, words
from torchmatrix._results.analysis.matrix import Matrix

_ANNOTATIONS = 10  # GitHub shows no more for one step


def _on_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def _escape(text: str, characters: str = "%\r\n") -> str:
    return re.sub(f"[{characters}]", lambda match: f"%{ord(match[0]):02X}", printable(text))


@contextlib.contextmanager
def inert_output() -> Iterator[None]:
    """A line that a test printed must not be taken for a workflow command."""
    token = uuid.uuid4().hex
    if _on_github():
        print(f"::stop-commands::{token}", flush=True)
    try:
        yield
    finally:
        if _on_github():
            print(f"::{token}::", flush=True)


def print_fold(title: str, lines: Iterable[str]) -> None:
    """Outside CI it prints nothing."""
    if _on_github():
        start, end = f"::group::{_escape(title)}", "::endgroup::"
    elif os.environ.get("GITLAB_CI"):
        name = f"{int(time.time())}:{uuid.uuid4().hex}"
        start, end = (
            f"\x1b[0Ksection_start:{name}[collapsed=true]\r\x1b[0K{title}",
            f"\x1b[0Ksection_end:{name}\r\x1b[0K",
        )
    else:
        return
    print(start)
    with inert_output():
        print("\n".join(lines))
    print(end, flush=True)


def annotate(matrix: Matrix) -> None:
    if not _on_github():
        return
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with open(summary, "w", encoding="utf-8") as file:  # the file is this step's own, and has a size limit
            file.write(markdown.render(matrix))
    blocked = [c for c in matrix.columns if c.reasons and not c.stale and (c.required or not c.not_run)]
    notices = [({"title": f"{column.id} is {column.status}"}, "\n".join(column.reasons)) for column in blocked]
    for cause in [cause for cause in matrix.causes if not cause.known][:_ANNOTATIONS]:
        test = matrix.rows[cause.cells[0][0]].id
        place = {"file": test.partition("::")[0]} if ".py" in test else {}
        notices.append(({**place, "title": words.reach(matrix, cause)}, f"{test}\n{cause.message}"))
    for properties, message in notices[:_ANNOTATIONS]:
        fields = ",".join(f"{name}={_escape(value, '%:,' + chr(10))}" for name, value in properties.items())
        print(f"::error {fields}::{_escape(message)}")
