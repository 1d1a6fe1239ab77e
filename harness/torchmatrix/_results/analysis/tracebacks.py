"""Reads from a failure's text what the real error is, and where the user's code failed.

It reads text, not stored fields, so that it also works for other tools' JUnit files and for old results.
"""

import re
from typing import NamedTuple

from torchmatrix._protocol.text import short_frame

_HEADER = re.compile(r"Traceback \(most recent call last\):[ \t]*$", re.MULTILINE)
_MARKED_LINE = re.compile(r"^E( .*)?$", re.MULTILINE)  # pytest's mark on each line of an error
_PYTHON_FRAME = re.compile(r'^(?P<indent> *)File "(?P<path>[^"\n]+)", line (?P<line>\d+), in \S', re.MULTILINE)
_PYTEST_FRAME = re.compile(r"^(?P<path>[^\s:][^:\n]*\.py):(?P<line>\d+):(?: in \S+| \w*)?$", re.MULTILINE)
_DUMPED_FRAME = re.compile(r'^ *File "(?P<path>[^"\n]+)", line \d+ in (?P<function>\S+)$', re.MULTILINE)
_ERROR_LINE = re.compile(r"^(?:E +|\s*)((?:\w+\.)*\w*(?:Error|Exception)\b:.*|(?:error|ERROR): .*)$", re.MULTILINE)
# What a rank raises because another rank has died.
_CONSEQUENCE = re.compile(r"Connection (closed|reset) by peer|remote process exited|BrokenPipeError")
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
        return short_frame(self.path, self.position)

    @property
    def key(self) -> str:
        """Name the frame alike in all columns, whose folders differ, as do the releases of their packages."""
        if _INSTALLED.search(self.path):
            return short_frame(self.path, "")
        return f"{self.path.rpartition('/')[2]}:{self.position}"


class RealError(NamedTuple):
    message: str
    user_frames: list[Frame]  # the outermost first


def real_error(message: str, details: str) -> RealError:
    """Return a failure's error. If it only carries another process's traceback, return that one's error."""
    marked_lines = "\n".join(_MARKED_LINE.findall(details))
    for text in (marked_lines, message):  # a long message is cut, and its copy in the details is not
        if error := _carried_error(text):
            return error
    return RealError(message, _user_frames(details))


def error_line(output: str) -> str:
    """Return the last line of a program's output that states an error, or an empty string."""
    lines: list[str] = _ERROR_LINE.findall(output)
    if not lines:
        return ""
    return lines[-1].strip()


def _carried_error(text: str) -> RealError | None:
    errors = []
    for traceback in _HEADER.split(text)[1:]:
        if message := _text_after_the_frames(traceback):
            errors.append(RealError(message, _user_frames(traceback)))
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
    frames: list[Frame] = []
    for pattern in (_PYTEST_FRAME, _PYTHON_FRAME):
        if not frames:
            frames = [Frame(match["path"], match["line"]) for match in pattern.finditer(traceback)]
    if not frames:  # a crash or a timeout leaves a dump, which starts with the innermost frame
        frames = [Frame(*fields) for fields in reversed(_DUMPED_FRAME.findall(traceback))]
    return [frame for frame in frames if not _GENERAL_PURPOSE.search(frame.path)]
