"""Keeps the project's own `--junitxml` whole where a job takes several sessions, each of which writes it anew."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import pytest

from ..._protocol.attempts import Attempt
from ..._protocol.decision import decide
from ..._protocol.outcome import JunitForm


def replay(writer: Any, attempts: Iterable[Attempt]) -> None:
    """Tell pytest's JUnit writer, and no other plugin, of the tests that ran in earlier sessions."""
    for attempt in attempts:
        result = decide([attempt])
        path = attempt.test.partition("::")[0]
        location = (path, 0, attempt.test)
        report = pytest.TestReport(attempt.test, location, {}, "passed", None, "call", duration=result.duration)
        if result.outcome.junit_form is JunitForm.SKIPPED:
            report.outcome = "skipped"
            report.longrepr = (path, 0, result.note or result.message)
        elif result.outcome.junit_form is not JunitForm.PASS:
            report.outcome = "failed"
            report.longrepr = f"{result.message}\n\n{result.details}"
        writer.pytest_runtest_logreport(report)
        writer.pytest_runtest_logreport(pytest.TestReport(attempt.test, location, {}, "passed", None, "teardown"))
