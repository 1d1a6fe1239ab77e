"""Sends the host what pytest-cov measured, under the project's own paths."""

from __future__ import annotations

import json
from typing import Any

from ..._protocol.coverage import FileCoverage
from ..._protocol.events import Coverage
from ..._protocol.text import short_frame
from ..job_folder import JobError, JobFolder
from ..prepare.commands import run_logged
from ..prepare.install import Interpreter
from ..processes.events import EventSender


def send_coverage(folder: JobFolder, interpreter: Interpreter, events: EventSender, config_file: str) -> None:
    """Have the project's own coverage.py read the data, so that its exclusions hold."""
    report = folder.root / "coverage.json"
    command = [interpreter.python, "-m", "coverage", "json", "--rcfile", config_file, "-o", str(report)]
    command += ["--ignore-errors", "--fail-under=0", "--quiet"]
    try:
        run_logged(command, "reading the coverage data", folder.project, interpreter.env, events)
    except JobError as error:
        events.note(f"It adds no coverage, since {error}")
        return
    files = {}
    for path, fields in json.loads(report.read_bytes())["files"].items():
        files[short_frame(path, "")] = _file_coverage(fields)
    events.send(Coverage(files))


def _file_coverage(fields: dict[str, Any]) -> FileCoverage:
    # Some releases count an excluded line that ran as executed.
    executed_lines = set(fields["executed_lines"]) - set(fields["excluded_lines"])
    return FileCoverage(
        executed_lines=tuple(sorted(executed_lines)),
        missing_lines=tuple(fields["missing_lines"]),
        executed_branches=tuple(map(tuple, fields.get("executed_branches", ()))),
        missing_branches=tuple(map(tuple, fields.get("missing_branches", ()))),
    )
