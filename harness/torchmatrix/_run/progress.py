"""Shows what each column is doing: live on a terminal, and as plain lines elsewhere."""

import contextlib
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from rich.progress import BarColumn, Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Column

from torchmatrix._base.text import first_line, plural
from torchmatrix._protocol.outcome import RED, Outcome
from torchmatrix._protocol.text import printable
from torchmatrix._report import terminal

_SECONDS_BETWEEN_PLAIN_LINES = 15.0
_MOST_FAILURES_ANNOUNCED = 10


@dataclass
class _Tally:
    """How far one column has come."""

    task: TaskID
    last_announced: float = 0.0
    planned: int = 0
    done: int = 0
    red: int = 0

    def describe(self) -> str:
        text = f"{min(self.done, self.planned):,} of {plural(self.planned, 'test')}"
        if self.red:
            text += f", {self.red:,} failing"
        return text


class Display:
    """The progress of all columns, on standard error. Each column may report from a thread of its own."""

    def __init__(self) -> None:
        self._screen = terminal.console(stderr=True)
        self._lock = threading.Lock()
        self._tallies: dict[str, _Tally] = {}
        self._bars = Progress(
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
        """On a terminal, keep a bar for each column on the screen until the block ends."""
        if not self._screen.is_terminal:
            yield self
            return
        with self._bars:
            yield self

    def say(self, text: str, style: str = "") -> None:
        with contextlib.suppress(OSError):  # a closed terminal must not cost the results
            terminal.say(self._screen, text, style)

    def step(self, column: str, text: str) -> None:
        """Announce what a column does next."""
        self.detail(column, text)
        self.say(f"{column}: {text}", "dim")

    def detail(self, column: str, text: str) -> None:
        """Show a text beside a column's bar until the next one comes. It leaves no line behind."""
        self._bars.update(self._tally(column).task, text=printable(first_line(text)))

    def planned(self, column: str, count: int) -> None:
        tally = self._tally(column)
        tally.planned += count
        tally.last_announced = time.monotonic()
        self._bars.update(tally.task, total=tally.planned)
        self.step(column, f"running {plural(count, 'test')}")

    def result(self, column: str, test: str, outcome: Outcome, *, is_retry: bool) -> None:
        tally = self._tally(column)
        if not is_retry:
            tally.done += 1
            if outcome in RED:
                tally.red += 1
        if outcome in RED and tally.red <= _MOST_FAILURES_ANNOUNCED:
            self.say(f"{column}: {outcome}: {first_line(test)}", "red")
        self._bars.update(tally.task, completed=tally.done, text=tally.describe())
        if self._screen.is_terminal or not tally.planned:
            return
        if time.monotonic() - tally.last_announced > _SECONDS_BETWEEN_PLAIN_LINES:
            tally.last_announced = time.monotonic()
            self.say(f"{column}: {tally.describe()}")

    def still_running(self, column: str, test: str, seconds: float) -> None:
        """Name a slow test and its age. Off a terminal, each call prints a line."""
        text = f"still running after {_age(seconds)}: {first_line(test)}"
        if self._screen.is_terminal:
            self.detail(column, f"{self._tally(column).describe()}; {text}")
        else:
            self.say(f"{column}: {text}")

    def finished(self, column: str) -> None:
        self._bars.update(self._tally(column).task, visible=False)

    def _tally(self, column: str) -> _Tally:
        with self._lock:
            if column not in self._tallies:
                self._tallies[column] = _Tally(self._bars.add_task(column, total=None, text=""))
            return self._tallies[column]


def _age(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes:
        return f"{minutes} min {rest} s"
    return f"{rest} s"


class ConsoleProgress:
    """Shows the progress of work that has no column folder to log to."""

    def __init__(self, display: Display, name: str) -> None:
        self._display = display
        self._name = name

    def step(self, text: str) -> None:
        self._display.step(self._name, text)

    def note(self, text: str) -> None:
        self._display.say(f"{self._name}: {text}")

    def log(self, line: str) -> None:
        self._display.detail(self._name, line)
