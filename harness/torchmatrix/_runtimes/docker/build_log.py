"""Follows the output of an image's build: names its steps, and keeps its end for an error message."""

import re
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from torchmatrix._base.processes import interruptible
from torchmatrix._base.text import without_credentials
from torchmatrix._protocol import build_output
from torchmatrix._protocol.text import printable
from torchmatrix._runtimes.interface import Progress

# By a part of the command in the Dockerfile.
_STEP_NAMES = {
    "toolchain.sh": "installing the compiler",
    "/system/": "installing the vendor's libraries",
    "lock/libraries.txt": "installing torch's libraries",
    "lock/torch.txt": "installing torch's wheels",
    "lock/vendor.txt": "installing the vendor's wheels",
    "lock/tools.txt": "installing the other wheels",
    "adopt.sh": "installing apt packages",
    "sources.sh": "building git pins",
}
# As the classic builder, Podman and BuildKit announce it.
_RUN_STEP = re.compile(
    r"(?:(?:\[2/2\] )?step |#\d+ \[(?:\S+ )? *)(?P<number>\d+/\d+)(?: ?:|\]) RUN (?P<command>.*)", re.IGNORECASE
)
_EXPORT_STEP = re.compile(r"#\d+ (?P<action>exporting layers|unpacking to)\b")
_EXPORT_NAMES = {"exporting layers": "storing the image's layers", "unpacking to": "unpacking the image"}
_LINES_KEPT = 20_000


class BuildLog:
    def __init__(self, progress: Progress, last_step_name: str = "") -> None:
        self._progress = progress
        self._step_names = {**_STEP_NAMES, "layer/tools.txt": last_step_name}
        self._started_steps: set[str] = set()  # BuildKit names a step again after each line from another one
        self.lines_of_step: deque[str] = deque(maxlen=_LINES_KEPT)

    @property
    def has_started_a_step(self) -> bool:
        return bool(self._started_steps)

    def add_line(self, text: str) -> None:
        line = without_credentials(build_output.plain(printable(text)))
        step = _RUN_STEP.match(line)
        if step and step["number"] not in self._started_steps:
            self._start_step(step["number"], step["command"])
        export = _EXPORT_STEP.match(line)
        if export and export["action"] not in self._started_steps:
            self._started_steps.add(export["action"])
            self._progress.step(_EXPORT_NAMES[export["action"]])
        if line.strip():
            self.lines_of_step.append(line)
            self._progress.log(line)

    def _start_step(self, number: str, command: str) -> None:
        self._started_steps.add(number)
        self.lines_of_step.clear()
        for part, name in self._step_names.items():
            if part in command:
                self._progress.step(f"image step {number}: {name}")
                return

    def follow(self, request: Callable[[], Iterable[dict[str, Any]]]) -> str:
        """Log the messages that answer a request to the engine. Return its error, or an empty string."""
        error = ""
        unfinished = ""  # a message may end inside a line, and so inside a password
        for message in interruptible(request):
            error = message.get("error", "")
            if error:
                break
            text = unfinished + message.get("stream", "")
            whole_lines, _, unfinished = text.rpartition("\n")
            for line in whole_lines.splitlines():
                self.add_line(line)
        self.add_line(unfinished)
        return without_credentials(error)
