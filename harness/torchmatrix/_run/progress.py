"""Shows what each column is doing: live on a terminal, and as plain lines elsewhere."""

import contextlib
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Column

from torchmatrix._base.text import first_line, plural
from torchmatrix._protocol.outcome import RED
from torchmatrix._protocol.text import printable
from torchmatrix._report import terminal

_PLAIN_INTERVAL_SECONDS = 15.0
_FAILURES_ANNOUNCED = 10


@dataclass
class _Tally:
    task: TaskID
    announced: float = 0.0
    total: int = 0
    done: int = 0
    red: int = 0


class Display:
    def __init__(self) -> None:
        self._screen = terminal.console(stderr=True)
        self._lock = threading.Lock()
        self._tallies: dict[str, _Tally] = {}
        self._live = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", style="bold", markup=False),
            BarColumn(20),
            TimeElapsedColumn(),
            TextColumn("{task.fields[text]}", markup=False, table_column=Column(no_wrap=True, overflow="ellipsis")),
            console=self._screen,
            transient=True,
            disable=not self._screen.is_terminal,
            redirect_stdout=False,
        )

    @contextlib.contextmanager
    def shown(self) -> Iterator["Display"]:
        with self._live if self._screen.is_terminal else contextlib.nullcontext():
            yield self

    def say(self, text: str, style: str = "") -> None:
        with contextlib.suppress(OSError):  # a closed terminal must not cost the results
            terminal.say(self._screen, text, style)

    def _tally(self, column: str) -> _Tally:
        with self._lock:
            if column not in self._tallies:
                self._tallies[column] = _Tally(self._live.add_task(column, total=None, text=""))
            return self._tallies[column]

    def step(self, column: str, text: str) -> None:
        self.detail(column, text)
        self.say(f"{column}: {text}", "dim")

    def detail(self, column: str, text: str) -> None:
        self._live.update(self._tally(column).task, text=printable(first_line(text)))

    def planned(self, column: str, count: int) -> None:
        tally = self._tally(column)
        tally.total += count
        tally.announced = time.monotonic()
        self._live.update(tally.task, total=tally.total)
        self.step(column, f"running {plural(count, 'test')}")

    def result(self, column: str, test: str, outcome: str, *, is_retry: bool) -> None:
        tally = self._tally(column)
        if not is_retry:
            tally.done += 1
            tally.red += outcome in RED
        if outcome in RED and tally.red <= _FAILURES_ANNOUNCED:
            self.say(f"{column}: {outcome}: {first_line(test)}", "red")
        text = f"{min(tally.done, tally.total):,} of {plural(tally.total, 'test')}" + (
            f", {tally.red:,} failing" if tally.red else ""
        )
        self._live.update(tally.task, completed=tally.done, text=text)
        if (
            not self._screen.is_terminal
            and tally.total
            and time.monotonic() - tally.announced > _PLAIN_INTERVAL_SECONDS
        ):
            tally.announced = time.monotonic()
            self.say(f"{column}: {text}")

    def finished(self, column: str) -> None:
        self._live.update(self._tally(column).task, visible=False)


class Commentary:
    """Progress for work that has no column folder."""

    def __init__(self, display: Display, name: str) -> None:
        self._display, self._name = display, name

    def step(self, text: str) -> None:
        self._display.step(self._name, text)

    def note(self, text: str) -> None:
        self._display.say(f"{self._name}: {text}")

    def log(self, line: str) -> None:
        self._display.detail(self._name, line)
