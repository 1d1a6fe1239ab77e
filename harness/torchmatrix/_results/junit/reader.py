"""Reads anyone's JUnit file as a column. Only the cases count: the totals that suites state are often wrong."""

import functools
import re
import sys
from pathlib import Path
from xml.etree.ElementTree import Element

import junitparser
from junitparser.junitparser import FinalResult

from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._protocol.text import MESSAGE_LIMIT, capped, printable
from torchmatrix._results.junit import stream as junit_stream
from torchmatrix._results.model import Column

UNNAMED = "(unnamed test)"
_WORST_FIRST = ("crashed", "timeout", "error", "failed", "missing", "flaky", "xfailed", "passed", "skipped")
_NOT_RUN = {"notrun", "not-run", "disabled", "skipped", "skip", "ignored", "suppressed", "pending"}
_STATED = {"fail": "failed", "failed": "failed", "failure": "failed", "error": "error"}
_PYTHON_MODULE = re.compile(r"test_\w*|[a-z0-9_]+_tests?|tests?")
_FRAME = re.compile(r'^(?:(\S+\.py):\d+: \w+$|\s*File "([^"]+)", line \d+, in (\S+))', re.MULTILINE)


@functools.lru_cache(maxsize=4096)
def _scope(class_name: str, by_pytest: bool) -> str:
    """`tests.test_a.TestB` becomes `tests/test_a.py::TestB`, so that it lines up with pytest's own ids."""
    parts = class_name.split(".")
    last = max((index for index, part in enumerate(parts) if not part[:1].isupper()), default=-1)
    if last < 0 or "/" in class_name or not (by_pytest or _PYTHON_MODULE.fullmatch(parts[last])):
        return class_name
    return "::".join(["/".join(parts[: last + 1]) + ".py", *parts[last + 1 :]])


def _test_id(case: Element, suite: str, by_pytest: bool) -> str:
    name, class_name = case.get("name"), case.get("classname", "" if by_pytest else suite)
    if not name:
        return UNNAMED
    if by_pytest and not class_name and re.fullmatch(r"[\w.]+", name) and not name.endswith(".py") and len(case):
        return f"{name.replace('.', '/')}.py"  # a module that was not collected
    return printable(f"{_scope(class_name, by_pytest)}::{name}" if class_name not in ("", name) else name)


def _seconds(text: str | None) -> float:
    if not text:
        return 0.0
    try:
        seconds = float(text)
    except ValueError:
        # The last separator is the decimal one, whichever a locale uses.
        match = re.fullmatch(r"([\d.,\s]*?)(?:[.,](\d+))?\s*s?", text.strip())
        seconds = float(f"0{re.sub(r'[^0-9]', '', match[1])}.{match[2] or 0}") if match else 0.0
    return seconds if 0 <= seconds < 1e9 else 0.0


def _clean(text: str | None, limit: int = 64 * 1024) -> str:
    return printable(capped(re.sub(r"#x1B\[[\d;]*m|\ufffd\[[\d;]*m", "", text or "").strip(), limit))


def _outcome(entry: FinalResult) -> str:
    kind = (entry.type or "").lower()
    if isinstance(entry, junitparser.Failure):
        return "failed"
    if isinstance(entry, junitparser.Error):
        return kind if kind in ("crashed", "timeout", "missing") else "error"
    if entry.message == "Unable to find executable":  # CTest itself counts this as a failure
        return "error"
    return "xfailed" if "xfail" in kind else "skipped"


def _described(outcome: str, entries: list[FinalResult]) -> Result:
    first = entries[0]
    details = _clean("\n\n".join(filter(None, (entry.text or entry.message for entry in entries))))
    message = _clean(first.message, MESSAGE_LIMIT)
    errors = [line[1:].strip() for line in details.splitlines() if line.startswith("E ")]
    if errors and (message == "collection failure" or "\nE " in message):  # older pytest puts the traceback here
        message = "\n".join(errors)
    message = message or _clean(details.partition("\n")[0], MESSAGE_LIMIT)
    if first.type and outcome in ("failed", "error") and first.type != outcome and first.type not in message:
        message = f"{_clean(first.type, 200)}: {message}"
    frames = _FRAME.findall(details)
    path, quoted, function = frames[-1] if frames else ("", "", "")
    frame = ":".join(filter(None, (re.sub(r".*/(site|dist)-packages/", "", path or quoted), function)))
    return Result(
        Outcome(outcome), message=sys.intern(message), details=details if details != message else "", frame=frame
    )


def _result(element: Element) -> Result:
    case = junitparser.TestCase.fromelem(element) if len(element) else None
    if case is not None and (entries := sorted(case.result, key=lambda entry: _WORST_FIRST.index(_outcome(entry)))):
        result = _described(_outcome(entries[0]), entries)
    elif retried := [child for child in element if child.tag in ("flakyfailure", "flakyerror")]:
        result = _described("flaky", [junitparser.Failure.fromelem(child) for child in retried])
    else:
        status = element.get("status", "").lower()
        not_run = status in _NOT_RUN or element.get("result", "").lower() in _NOT_RUN
        result = (
            Result(Outcome.SKIPPED, message="not run") if not_run else Result(Outcome(_STATED.get(status, "passed")))
        )
    if case is not None and result.outcome not in ("passed", "skipped"):
        result = result._replace(output=_clean("\n".join(filter(None, (case.system_out, case.system_err)))))
    return result._replace(duration=_seconds(element.get("time")))


def _again(earlier: Result, later: Result, same_suite: bool, by_pytest: bool) -> Result:
    """One test that appears twice. Only a pass that follows in the same suite is a successful retry."""
    if later.outcome == "passed" and same_suite:
        if earlier.outcome in ("failed", "error"):
            return earlier._replace(outcome=Outcome.FLAKY)
        if earlier.outcome == "passed" and by_pytest:  # pytest-rerunfailures writes a failed attempt as an empty case
            return later._replace(outcome=Outcome.FLAKY, message="An earlier attempt failed.")
    worse, other = sorted((earlier, later), key=lambda result: _WORST_FIRST.index(result.outcome))
    if other.outcome in ("failed", "error") and other.details:
        return worse._replace(details=capped(f"{worse.details}\n\n{other.details}"))
    return worse


def _read_into(column: Column, path: Path) -> None:
    suites: list[Element] = []
    suite_of: dict[str, Element | None] = {}
    by_pytest = in_case = False

    def add(test: str, result: Result) -> None:
        suite = suites[-1] if suites else None
        if test in column.results:
            result = _again(column.results[test], result, suite_of.get(test) is suite, by_pytest)
        column.results[test], suite_of[test] = result, suite

    for event, element in junit_stream.events(path):
        tag = element.tag
        if tag == "testcase":
            in_case = event == "start"
            if not in_case:
                test, result = (
                    _test_id(element, suites[-1].get("name", "") if suites else "", by_pytest),
                    _result(element),
                )
                if test == UNNAMED and result.outcome == "passed":
                    result = Result(
                        Outcome.MISSING, message="A case with no name and no result: the run was interrupted here."
                    )
                add(sys.intern(test), result)
                element.clear()
        elif tag in ("testsuite", "testsuites"):
            if event == "start":
                suites.append(element)
                by_pytest = by_pytest or element.get("name") in ("pytest", "pytest tests", "torchmatrix")
            else:
                suites.pop()
        elif event == "end" and not in_case and suites:
            if tag in ("error", "failure"):
                name = _clean(suites[-1].get("name"), 500)
                add(f"{name} (suite)".strip(), _described("error", [junitparser.Error.fromelem(element)]))
            elif tag == "property" and element.get("name", "").startswith("torchmatrix."):
                column.facts[element.attrib["name"].removeprefix("torchmatrix.")] = _clean(element.get("value"), 200)


def read(path: Path, label: str) -> Column:
    column = Column(label)
    try:
        _read_into(column, path)
        if not column.results:
            column.problems.append(f"{path} holds no test case.")
        elif UNNAMED in column.results and column.results[UNNAMED].outcome == "missing":
            column.problems.append(f"{path} is from an interrupted run: it has a case with no name and no result.")
    except junit_stream.UnreadableError as error:
        column.problems.append(f"{path} cannot be read in full: {error}.")
    except OSError as error:
        column.problems.append(f"{path} cannot be read: {error.strerror}.")
    return column
