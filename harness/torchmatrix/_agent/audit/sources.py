"""Finds the line of source that an operator came from."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_AGENT = os.path.dirname(os.path.dirname(__file__))
_INSTALLED = re.compile(r".*/(?:site|dist)-packages/(.*)")
_MACHINERY = re.compile(r"/(torch|_pytest|pluggy|xdist|execnet)/|/lib/python3[.\d]+/(?!site-|dist-)|^<")
_TRACEBACK_LINE = re.compile(r'File "([^"]+)", line (\d+)')


class Line(NamedTuple):
    path: str
    number: int


class Source(NamedTuple):
    user: str = ""
    library: str = ""  # the innermost line outside torch, if that is not the user's


class SourceFinder:
    def __init__(self, project: str) -> None:
        self._project = project.rstrip("/") + "/"

    def of_caller(self) -> Source:
        return self._choose(_stack())

    def in_traceback(self, text: str) -> Source:
        lines = [Line(path, int(number)) for path, number in _TRACEBACK_LINE.findall(text)]
        return self._choose(reversed(lines))

    def _choose(self, innermost_first: Iterable[Line]) -> Source:
        library = ""
        for path, number in innermost_first:
            if path.startswith(_AGENT):
                continue
            installed = _INSTALLED.fullmatch(path)
            if path.startswith(self._project) and not installed:
                return Source(f"{path.removeprefix(self._project)}:{number}", library)
            if library or _MACHINERY.search(path):
                continue
            library = f"{path}:{number}"
            if installed:
                library = f"{installed[1]}:{number}"
        return Source(library)  # the tests themselves are installed


def _stack() -> Iterator[Line]:
    frame = inspect.currentframe()
    while frame is not None:
        yield Line(frame.f_code.co_filename, frame.f_lineno)
        frame = frame.f_back
