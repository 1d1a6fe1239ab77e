"""Reads what uv prints while it builds a package."""

from __future__ import annotations

import re
from collections.abc import Sequence

_FAILED_BUILD = re.compile(r"Failed to (?:download and )?build `(?P<requirement>[^`]+)`")
_BACKEND_FAILURE = "build backend returned an error"
# At the start of a line, or after BuildKit's time stamp.
_LOG_LEVEL = re.compile(r"(^|(?<=\d ))DEBUG ?")
_ERROR = re.compile(r"\berror( #?\w+)?:|\w(Error|Exception): |CMake Error|undefined reference|\bKilled\b")
_SOURCE_EXCERPT = re.compile(r"\s\|( |$)")
_MOST_LINES = 12
_LONGEST_LINE = 300


def plain(line: str) -> str:
    """Remove the log level that uv puts before a build's own lines."""
    return _LOG_LEVEL.sub("", line, count=1)


def backend_failed(lines: Sequence[str]) -> bool:
    """Tell whether a package's own build code failed, and not a download or the resolution."""
    return any(_BACKEND_FAILURE in line for line in lines)


def failed_requirement(lines: Sequence[str]) -> str:
    """Return the requirement that could not be built, or an empty string. uv names none for a bare URL."""
    for line in lines:
        if match := _FAILED_BUILD.search(line):
            return match["requirement"]
    return ""


def errors(lines: Sequence[str]) -> str:
    """Pick a failed build's errors. A compiler's come long before the end, which is a traceback of the build tool."""
    picked: list[str] = []
    follows_an_error = False
    for line in lines:
        if _FAILED_BUILD.search(line) or _BACKEND_FAILURE in line:
            break  # uv goes on to repeat the output
        follows_an_error = bool(_ERROR.search(line) or (follows_an_error and _SOURCE_EXCERPT.search(line)))
        if follows_an_error:
            picked.append(line[:_LONGEST_LINE].rstrip())
    return "\n".join(picked[:_MOST_LINES] or lines[-_MOST_LINES:])
