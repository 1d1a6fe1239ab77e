"""Writes columns as JUnit XML, one case at a time, so that memory does not grow with the report."""

import functools
import re
from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from xml.sax.saxutils import escape

import junitparser

from torchmatrix._base.files import replacing
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import GREEN, RED, Outcome
from torchmatrix._protocol.text import printable
from torchmatrix._results.model import Column

_ATTRIBUTE_ESCAPES = {'"': "&quot;", "\n": "&#10;", "\t": "&#9;"}
_NOT_PLAIN = re.compile(r'[^ -~]|["&<>]')
_ERRORS = (RED | {"missing"}) - {"failed"}
_FACTS = ("vendor", "torch", "python", "triton", "xformers", "device", "arch")


def _quoted(text: str) -> str:
    return escape(printable(text), _ATTRIBUTE_ESCAPES) if _NOT_PLAIN.search(text) else text


@functools.lru_cache(maxsize=1024)
def _class_name(scope: str) -> str:
    path, _, classes = scope.partition("::")
    return ".".join(filter(None, [path.removesuffix(".py").replace("/", "."), *classes.split("::")]))


def split_id(test: str) -> tuple[str, str]:
    """The class name and the name, as pytest would write them."""
    head, bracket, parameters = test.partition("[")
    scope, _, name = head.rpartition("::")
    return _class_name(scope), name + bracket + parameters


def _case(class_name: str, name: str, result: Result) -> str:
    # Nearly every case is a pass or a skip. Building an element for each would be most of a merge's time.
    if result.outcome in GREEN or result.outcome == "skipped":
        head = f'<testcase classname="{_quoted(class_name)}" name="{_quoted(name)}" time="{result.duration:.3f}"'
        if result.outcome in GREEN:
            return f"{head}/>\n"
        return f'{head}><skipped message="{_quoted(result.message)}"/></testcase>\n'
    case = junitparser.TestCase(printable(name), printable(class_name), round(result.duration, 3))
    if result.outcome == "failed":
        child = junitparser.Failure(printable(result.message))
    elif result.outcome in _ERRORS:
        child = junitparser.Error(printable(result.message), result.outcome)
    else:
        child = junitparser.Skipped(
            printable(" ".join(filter(None, (result.note, result.link))) or result.message), "pytest.xfail"
        )
    child.text = printable(result.details or result.message)
    case.append(child)
    if result.output:
        case.system_out = printable(result.output)
    return f"{case.tostring().decode()}\n"


def _status_case(column: Column) -> dict[str, Result]:
    """A column that is not green must not look green to a tool that only counts cases."""
    if not column.reasons or column.count(RED | {"missing"}):
        return {}
    outcome = "skipped" if column.not_run and not column.required else "error"
    return {f"(column {column.status})": Result(Outcome(outcome), message="\n".join(column.reasons))}


def _totals(columns: Sequence[Column]) -> str:
    extra = [result.outcome for column in columns for result in _status_case(column).values()]
    kinds: dict[str, Container[str]] = {"failures": {"failed"}, "errors": _ERRORS, "skipped": {"skipped", "xfailed"}}
    counts = {"tests": sum(len(column.results) for column in columns) + len(extra)}
    for name, outcomes in kinds.items():
        counts[name] = sum(column.count(outcomes) for column in columns) + sum(found in outcomes for found in extra)
    seconds = sum(result.duration for column in columns for result in column.results.values())
    return " ".join(f'{name}="{count}"' for name, count in counts.items()) + f' time="{seconds:.3f}"'


def _suite(column: Column, merged: bool) -> Iterator[str]:
    yield f'<testsuite name="{_quoted(column.id)}" {_totals([column])}>\n'
    if facts := {name: column.facts[name] for name in _FACTS if column.facts.get(name)}:
        entries = (
            f'<property name="torchmatrix.{name}" value="{_quoted(str(value))}"/>' for name, value in facts.items()
        )
        yield f"<properties>{''.join(entries)}</properties>\n"
    for test, result in (column.results | _status_case(column)).items():
        class_name, name = split_id(test)
        if merged:  # CI systems key a test on these two alone
            class_name, name = ".".join(filter(None, (column.id, class_name))), f"{name} [{column.id}]"
        yield _case(class_name, name, result)
    yield "</testsuite>\n"


def write(columns: Sequence[Column], path: Path, *, merged: bool) -> None:
    with replacing(path) as file:
        file.write(f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites name="torchmatrix" {_totals(columns)}>\n')
        for column in columns:
            file.writelines(_suite(column, merged))
        file.write("</testsuites>\n")
