"""Reads from a failure's text what the real error is, and where the user's code failed.

It reads text, not stored fields, so that it also works for other tools' JUnit files and for old results.
"""

import itertools
import re
from typing import NamedTuple

from torchmatrix._protocol.text import short_frame

_HEADER = re.compile(r"Traceback \(most recent call last\):[ \t]*$", re.MULTILINE)
# Python and pytest write one of these lines between two errors of a chain. Only the first says that they are related.
_DIRECT_CAUSE = re.compile(r"^ *The above exception was the direct cause of the following exception: *$", re.MULTILINE)
_COINCIDENCE = re.compile(r"^ *During handling of the above exception, another exception occurred: *$", re.MULTILINE)
_MARGIN_OF_A_GROUP = re.compile(r"^ *\| ", re.MULTILINE)
_PHASE = re.compile(r'failed on (?:setup|teardown) with "(.*)"', re.DOTALL)  # in pytest's JUnit files
_MARKED_LINE = re.compile(r"^E( .*)?$", re.MULTILINE)  # pytest's mark on each line of an error
_PYTHON_FRAME = re.compile(r'^(?P<indent> *)File "(?P<path>[^"\n]+)", line (?P<line>\d+), in \S', re.MULTILINE)
_PYTEST_FRAME = re.compile(r"^(?P<path>[^\s:][^:\n]*\.py):(?P<line>\d+):(?: in \S+| \w*)?$", re.MULTILINE)
_DUMPED_FRAME = re.compile(r'^ *File "(?P<path>[^"\n]+)", line \d+ in (?P<function>\S+)$', re.MULTILINE)
_ERROR_LINE = re.compile(r"^(?:E +|\s*)((?:\w+\.)*\w*(?:Error|Exception)\b:.*|(?:error|ERROR): .*)$", re.MULTILINE)
# What a rank raises because another rank has died.
_CONSEQUENCE = re.compile(r"Connection (closed|reset) by peer|remote process exited|BrokenPipeError")
_JOBS_COPY_OF_THE_PROJECT = re.compile(r"^/.*?/project/")
_INSTALLED = re.compile(r"/(site|dist)-packages/")
# Code that fails on behalf of its caller. torch's compilers are not such code: an error in them is their own.
_GENERAL_PURPOSE = re.compile(
    r"""
    (^|/)(torch/(?!_inductor/|_dynamo/|_functorch/)|(numpy|_pytest|pluggy|hypothesis|xdist|execnet|torchmatrix/_agent)/)
    | /torch/_dynamo/eval_frame\.py
    | /lib/python3[.\d]*t?/(?!site-packages|dist-packages)
    | /torchinductor[^/]*/ | /\w{52}\.py$ | ^<  # generated code
    """,
    re.VERBOSE,
)


class Frame(NamedTuple):
    path: str
    position: str  # a line's number, or in a stack dump a function's name

    def __str__(self) -> str:
        return _JOBS_COPY_OF_THE_PROJECT.sub("", short_frame(self.path, self.position))

    @property
    def key(self) -> str:
        """Name the frame alike in all columns, whose folders differ, as do the releases of their packages."""
        if _INSTALLED.search(self.path):
            return short_frame(self.path, "")
        return f"{self.path.rpartition('/')[2]}:{self.position}"


class RealError(NamedTuple):
    message: str
    user_frames: list[Frame]  # the outermost first
    wrapper: str = ""  # the message of the outermost error that was raised from this one


def real_error(message: str, details: str) -> RealError:
    """Return a failure's innermost error: the one that it was raised from, or that it carries from another process."""
    if match := _PHASE.fullmatch(message):
        message = match[1]
    if _HEADER.match(details) and not _MARKED_LINE.search(details):  # Python wrote it, and not pytest
        return _error_in_python_text(details) or RealError(message, _user_frames(details))
    *causes, last = _DIRECT_CAUSE.split(_COINCIDENCE.split(details)[-1])
    error = _error_in_pytest_text(last, message)
    for text in reversed(causes):
        cause = _error_in_pytest_text(text, _marked_lines(text).strip())
        if not cause.message:  # a process pool's cause is the text of its worker's traceback
            cause = _error_in_python_text(text) or cause
        error = _caused_by(error, cause)
    return error


def error_line(output: str) -> str:
    """Return the last line of a program's output that states an error, or an empty string."""
    lines: list[str] = _ERROR_LINE.findall(output)
    if not lines:
        return ""
    return lines[-1].strip()


def _marked_lines(text: str) -> str:
    return "\n".join(_MARKED_LINE.findall(text))


def _caused_by(error: RealError, cause: RealError) -> RealError:
    if not cause.message:
        return error
    return RealError(cause.message, error.user_frames + cause.user_frames, error.wrapper or error.message)


def _error_in_pytest_text(text: str, message: str) -> RealError:
    frames = _user_frames(text)
    for carrier in (_marked_lines(text), message):  # a long message is cut, and its copy in the details is not
        if carried := _error_in_python_text(carrier):
            return carried._replace(user_frames=frames + carried.user_frames)
    return RealError(message, frames)


def _error_in_python_text(text: str) -> RealError | None:
    """Return the real error among a text's tracebacks. That is the last one, or else what it was raised from."""
    errors: list[RealError] = []
    for earlier, traceback in itertools.pairwise(_HEADER.split(text)):
        message = _text_after_the_frames(_DIRECT_CAUSE.split(traceback)[0])
        if not message:
            continue
        error = RealError(message, _user_frames(traceback))
        if errors and _DIRECT_CAUSE.search(earlier):
            error = _caused_by(error, errors.pop())
        elif not _COINCIDENCE.search(earlier) and len(errors) == 1 and _HEADER.match(text):  # the first one carries it
            error = error._replace(user_frames=errors[0].user_frames + error.user_frames)
        errors.append(error)
    if not errors:
        return None
    own_errors = [error for error in errors if not _CONSEQUENCE.search(error.message)]
    return (own_errors or errors)[-1]


def _text_after_the_frames(traceback: str) -> str:
    frames = list(_PYTHON_FRAME.finditer(traceback))
    if not frames:
        return ""
    lines = traceback[frames[-1].start() :].splitlines()
    for number, line in enumerate(lines):
        if line.strip() and not line.startswith(frames[-1]["indent"]):
            return "\n".join(lines[number:]).strip()
    return ""


def _user_frames(traceback: str) -> list[Frame]:
    traceback = _MARGIN_OF_A_GROUP.sub("", traceback)
    frames: list[Frame] = []
    for pattern in (_PYTEST_FRAME, _PYTHON_FRAME):
        if not frames:
            frames = [Frame(match["path"], match["line"]) for match in pattern.finditer(traceback)]
    if not frames:  # a crash or a timeout leaves a dump, which starts with the innermost frame
        frames = [Frame(*fields) for fields in reversed(_DUMPED_FRAME.findall(traceback))]
    return [frame for frame in frames if not _GENERAL_PURPOSE.search(frame.path)]
