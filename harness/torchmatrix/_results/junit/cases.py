"""Reads one <testcase>, as any of the common tools writes it."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element

import junitparser
from junitparser import xunit2
from junitparser.junitparser import Result as Entry  # a <failure>, <error>, <skipped> or the like

from torchmatrix._protocol.attempts import Attempt, Failure, Result
from torchmatrix._protocol.decision import decide
from torchmatrix._protocol.outcome import JunitForm, Outcome
from torchmatrix._protocol.text import MESSAGE_LIMIT, TEXT_LIMIT, capped, printable, short_frame
from torchmatrix._results.junit import ids

UNNAMED = "(unnamed test)"
FITS_TYPE = "torchmatrix.fits"  # of a <skipped>

# These are other tools' words, in a case's `status` or `result` attribute.
_NOT_RUN_WORDS = {"notrun", "not-run", "disabled", "skipped", "skip", "ignored", "suppressed", "pending"}
_FAILURE_WORDS = {"fail": Outcome.FAILED, "failed": Outcome.FAILED, "failure": Outcome.FAILED, "error": Outcome.ERROR}
# Our own files keep the outcome in the `type` of an <error>.
_ERROR_TYPES = {outcome.value: outcome for outcome in Outcome if outcome.junit_form is JunitForm.ERROR}

# In place of a message, pytest may write a stock phrase, or in older releases the whole traceback.
_PYTESTS_PLACEHOLDER = re.compile(r"^(collection|test|test setup|test teardown) failure$|\nE | E {3}")
_MODULE_NAME = re.compile(r"[\w.]+")
_LOCAL_NUMBER = re.compile(r"(?P<whole>[\d.,\s]*?)(?:[.,](?P<fraction>\d+))?\s*s?")
_LONGEST_SECONDS = 1e9
_MANGLED_COLOUR_CODE = re.compile(r"#x1B\[[\d;]*m|\ufffd\[[\d;]*m")
_FRAME = re.compile(
    r'^(?:(?P<pytest_path>\S+\.py):\d+: \w+$|\s*File "(?P<path>[^"]+)", line \d+, in (?P<function>\S+))', re.MULTILINE
)


class Case:
    """A parsed <testcase>. junitparser has no name for some attributes, so the element is kept too."""

    def __init__(self, element: Element) -> None:
        self._element = element
        self._case = xunit2.TestCase.fromelem(element)
        self._has_children = len(element) > 0

    def test_id(self, suite_name: str, *, by_pytest: bool) -> str:
        name: str | None = self._case.name
        class_name: str | None = self._case.classname
        if not name:
            return UNNAMED
        if by_pytest and not class_name and self._is_uncollected_module(name):
            return name.replace(".", "/") + ".py"
        if class_name is None and not by_pytest:
            class_name = suite_name
        return printable(ids.join_id(class_name or "", name, by_pytest=by_pytest))

    def result(self) -> Result:
        duration = _seconds(self._element.get("time", ""))
        if self._has_children and (attempts := self._attempts()):
            return decide(attempts)._replace(duration=duration)
        outcome = self._stated_outcome()
        if outcome is Outcome.SKIPPED:
            return Result(outcome, duration, message="not run")
        if outcome is Outcome.PASSED:
            return Result(outcome, duration)
        return Result(outcome, duration, output=self._output())

    def _is_uncollected_module(self, name: str) -> bool:
        return self._has_children and bool(_MODULE_NAME.fullmatch(name)) and not name.endswith(".py")

    def _attempts(self) -> list[Attempt]:
        """Return the attempts that the case's children describe. Only Surefire's flaky elements mark a retry."""
        if entries := self._case.result:
            failure = _describe_final_entries(entries)
            if failure.outcome is Outcome.SKIPPED:
                return [Attempt("", failure.outcome, failures=(failure,))]
            return [Attempt("", failure.outcome, failures=(failure,), output=self._output())]
        if retried := self._case.flaky_failures() + self._case.flaky_errors():
            failure = _describe(Outcome.FAILED, retried)
            first = Attempt("", failure.outcome, failures=(failure,), output=self._output())
            return [first, Attempt("", self._stated_outcome(), number=2)]
        return []

    def _stated_outcome(self) -> Outcome:
        """Return the outcome that the case's attributes give."""
        status = self._element.get("status", "").lower()
        if status in _NOT_RUN_WORDS or self._element.get("result", "").lower() in _NOT_RUN_WORDS:
            return Outcome.SKIPPED
        return _FAILURE_WORDS.get(status, Outcome.PASSED)

    def _output(self) -> str:
        streams = (self._case.system_out, self._case.system_err)
        return clean("\n".join(text for text in streams if text))


def read_suite_error(element: Element) -> Result:
    """Read an <error> or a <failure> that stands outside any case."""
    entry = junitparser.Error.fromelem(element)
    failure = _with_exception_type(_describe(Outcome.ERROR, [entry]), entry)
    return decide([Attempt("", Outcome.ERROR, failures=(failure,))])


def _describe_final_entries(entries: Sequence[Entry]) -> Failure:
    """Sum up a case's failures, errors and skips. The worst gives the outcome and the message."""
    worst_first = sorted(entries, key=lambda entry: _outcome(entry).severity, reverse=True)
    worst = worst_first[0]
    failure = _describe(_outcome(worst), worst_first)
    if failure.outcome in (Outcome.FAILED, Outcome.ERROR):
        return _with_exception_type(failure, worst)
    return failure


def clean(text: str | None, limit: int = TEXT_LIMIT) -> str:
    """Make a text from the file fit to store and to show."""
    text = _MANGLED_COLOUR_CODE.sub("", text or "").strip()
    return printable(capped(text, limit))


def _outcome(entry: Entry) -> Outcome:
    entry_type = (entry.type or "").lower()
    if isinstance(entry, junitparser.Failure):
        return Outcome.FAILED
    if isinstance(entry, junitparser.Error):
        return _ERROR_TYPES.get(entry_type, Outcome.ERROR)
    if entry.message == "Unable to find executable":  # CTest writes a skip, and itself counts it as a failure
        return Outcome.ERROR
    if entry_type == FITS_TYPE:
        return Outcome.FITS
    if "xfail" in entry_type:
        return Outcome.XFAILED
    return Outcome.SKIPPED


def _describe(outcome: Outcome, entries: Sequence[Entry]) -> Failure:
    paragraphs = []
    for entry in entries:
        if text := entry.text or entry.message:
            paragraphs.append(text)
    details = clean("\n\n".join(paragraphs))
    message = _message(entries[0], details)
    frame = _innermost_frame(details)
    if details == message:
        details = ""
    return Failure(outcome, sys.intern(message), details, frame)  # thousands of skips share one message


def _message(entry: Entry, details: str) -> str:
    message = clean(entry.message, MESSAGE_LIMIT)
    if _PYTESTS_PLACEHOLDER.search(message):
        error_lines = re.findall(r"^ *E +(.*)$", details, re.MULTILINE)
        if error_lines:
            message = "\n".join(error_lines)
    first_line = details.partition("\n")[0]
    return message or clean(first_line, MESSAGE_LIMIT)


def _with_exception_type(failure: Failure, entry: Entry) -> Failure:
    """Put the exception's name before the message, where the tool keeps the two apart."""
    if not entry.type or entry.type == failure.outcome or entry.type in failure.message:
        return failure
    message = f"{clean(entry.type, 200)}: {failure.message}"
    return replace(failure, message=message, details=failure.details or failure.message)


def _innermost_frame(traceback: str) -> str:
    frames = list(_FRAME.finditer(traceback))
    if not frames:
        return ""
    innermost = frames[-1]
    return short_frame(innermost["pytest_path"] or innermost["path"], innermost["function"] or "")


def _seconds(text: str) -> float:
    """Read a duration. One that makes no sense is zero."""
    try:
        seconds = float(text)
    except ValueError:
        seconds = _local_number(text)
    if 0 <= seconds < _LONGEST_SECONDS:
        return seconds
    return 0.0


def _local_number(text: str) -> float:
    """Read `1,234.5` or `1.234,5 s`. The last separator is the decimal one, whichever a locale uses."""
    match = _LOCAL_NUMBER.fullmatch(text.strip())
    if match is None:
        return 0.0
    whole = re.sub(r"[^0-9]", "", match["whole"])
    fraction = match["fraction"] or "0"
    return float(f"0{whole}.{fraction}")
