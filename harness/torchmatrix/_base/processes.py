"""Waiting for things in a way that Ctrl-C can end, from any thread."""

import contextlib
import os
import queue
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, TypeVar

import filelock

from torchmatrix._base.errors import BuildError, StoppedError

Log = Callable[[str], None]
_Item = TypeVar("_Item")
_TICK_SECONDS = 0.1
_GRACE_SECONDS = 1.0
_LINES_KEPT = 200


class _Interrupts:
    def __init__(self) -> None:
        self.signal_number = 0

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        """Inside, a signal raises StoppedError at the next wait, so that all is cleaned up and stored."""

        def note(number: int, _frame: object) -> None:
            self.signal_number = self.signal_number or number

        self.signal_number = 0
        numbers = [number for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if _wanted(number)]
        previous = {number: signal.signal(number, note) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def check(self) -> None:
        if self.signal_number:
            raise StoppedError(f"interrupted by {signal.Signals(self.signal_number).name}.")


def _wanted(number: int) -> bool:
    return number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN  # nohup


interrupts = _Interrupts()


def pause(seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        interrupts.check()
        time.sleep(min(_TICK_SECONDS, seconds))


def interruptible(source: Callable[[], Iterable[_Item]], silence_limit: float | None = None) -> Iterator[_Item]:
    """Reads a blocking source on a thread of its own. Raises TimeoutError if it falls silent."""
    box: queue.Queue[tuple[_Item] | BaseException | None] = queue.Queue()

    def pump() -> None:
        try:
            for item in source():
                box.put((item,))
            box.put(None)
        except BaseException as error:
            box.put(error)

    threading.Thread(target=pump, daemon=True).start()
    last_news, unread = time.monotonic(), None
    while True:
        if interrupts.signal_number:
            unread = box.qsize() if unread is None else unread - 1  # what has already arrived is kept
            if unread <= 0:
                interrupts.check()
        try:
            entry = box.get(timeout=_TICK_SECONDS)
        except queue.Empty:
            if silence_limit and time.monotonic() - last_news > silence_limit:
                raise TimeoutError(f"nothing arrived for {silence_limit:g} s") from None
            continue
        if entry is None:
            return
        if isinstance(entry, BaseException):
            raise entry
        yield entry[0]
        last_news = time.monotonic()


def stream(
    command: Sequence[str | Path], log: Log, env: Mapping[str, str] | None = None, stdin: IO[bytes] | None = None
) -> int:
    """Runs a command, hands each line of its output to `log`, and returns its status."""
    try:
        process = subprocess.Popen(
            command,
            env=env,
            stdin=stdin or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        raise BuildError(f"{command[0]} cannot be started: {error.strerror}. Install it, or check the path.") from None

    def lines() -> Iterator[bytes]:
        assert process.stdout is not None
        with process.stdout:
            yield from process.stdout

    try:
        for line in interruptible(lines):
            log(line.decode(errors="replace").rstrip("\r\n"))
        return process.wait()
    finally:
        _end(process)


def _end(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def capture(command: Sequence[str | Path], log: Log, env: Mapping[str, str] | None = None) -> tuple[int, str]:
    """As `stream`, and also returns the end of the output."""
    lines: deque[str] = deque(maxlen=_LINES_KEPT)

    def keep(line: str) -> None:
        lines.append(line)
        log(line)

    return stream(command, keep, env), "\n".join(lines)


def discard(_line: str) -> None:
    """The log of a command whose output matters only if it fails."""


@contextlib.contextmanager
def holding(path: Path, on_wait: Callable[[], None] | None = None) -> Iterator[None]:
    """Holds a lock against other threads and other runs. The kernel frees it when its holder dies."""
    lock = filelock.FileLock(path)
    while True:
        try:
            lock.acquire(timeout=_TICK_SECONDS)
            break
        except filelock.Timeout:
            interrupts.check()
            if on_wait:
                on_wait()
                on_wait = None
    try:
        yield
    finally:
        lock.release()


def is_held(path: Path) -> bool:
    try:
        with filelock.FileLock(path, timeout=0):
            return False
    except filelock.Timeout:
        return True
