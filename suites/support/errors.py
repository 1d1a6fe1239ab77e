"""Names a compiler's error in the same words, whether Inductor compiled in this process or in its pool."""

from __future__ import annotations

import re
import traceback

_LAST_FRAME_AND_ERROR = re.compile(
    r'^  File ".*", line \d+, in (\S+)\n(?:  (?!File ).*\n)*(?:\S+\.)?(\w+)(?:: |$)', re.MULTILINE
)


def describe(error: BaseException) -> str:
    inner = getattr(error, "inner_exception", error)
    frames = traceback.extract_tb(inner.__traceback__)
    kind, place, message = type(inner).__name__, frames[-1].name if frames else "", str(inner)
    # The pool sends a traceback as text, whose last part is the error.
    if kind == "SubprocException" and (found := list(_LAST_FRAME_AND_ERROR.finditer(message))):
        (place, kind), message = found[-1].groups(), message[found[-1].end() :]
    return f"{kind}{f' in {place}' if place else ''}: {message.strip()[:1500]}"
