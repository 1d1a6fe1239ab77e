"""Folds the reports of one test (phases, subtests, reruns) into one result."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from ..._protocol.job import Record

_PYTEST_TIMEOUT = re.compile(r"Failed: Timeout \(?>")


def _is_subtest(report: Any) -> bool:
    return hasattr(report, "context")


def message(report: Any) -> str:
    if crash := getattr(report.longrepr, "reprcrash", None):
        return str(crash.message)
    if isinstance(report.longrepr, tuple):
        return str(report.longrepr[2]).removeprefix("Skipped: ")
    lines = str(report.longrepr or "").strip().splitlines()
    errors = [line[1:].strip() for line in lines if line.startswith("E ")]
    return "\n".join(errors or lines[-1:])


def describe_failure(failures: Sequence[Any], reports: Sequence[Any]) -> Record:
    sections = dict.fromkeys(section for report in reports for section in report.sections)
    return {
        "message": message(failures[0]),
        "details": "\n\n".join(
            (f"{report.head_line}\n" if _is_subtest(report) else "") + report.longreprtext for report in failures
        ),
        "output": "\n".join(f"--- {title} ---\n{text}" for title, text in sections),
        "frame": getattr(failures[0], "torchmatrix_frame", ""),
        "script": next(
            (str(value) for name, value in getattr(reports[-1], "user_properties", ()) if name == "script"), ""
        ),
    }


def fold(reports: Sequence[Any]) -> Record:
    reruns = [index for index, report in enumerate(reports) if report.outcome == "rerun"]
    last_attempt = reports[reruns[-1] + 1 :] if reruns else reports
    if failures := [report for report in last_attempt if report.failed]:
        result = describe_failure(failures, last_attempt)
        if _PYTEST_TIMEOUT.match(result["message"]):
            return {**result, "outcome": "timeout"}
        return {**result, "outcome": "failed" if failures[0].when == "call" else "error"}
    phases = [report for report in last_attempt if not _is_subtest(report)]
    if skip := next((report for report in phases if report.skipped), None):
        if hasattr(skip, "wasxfail"):
            return {**describe_failure([skip], last_attempt), "outcome": "xfailed", "note": skip.wasxfail}
        return {"outcome": "skipped", "message": message(skip)}
    call = next((report for report in phases if report.when == "call"), None)
    if call is None:
        return {"outcome": "error", "message": "The test was never called: a plugin or a hook reported no result."}
    if reruns:
        return {**describe_failure([reports[reruns[0]]], reports), "outcome": "flaky"}
    if hasattr(call, "wasxfail"):
        return {"outcome": "xpassed", "note": call.wasxfail}
    return {"outcome": "passed"}
