import signal
import sys
import threading

import filelock
import pytest

from torchmatrix._base.errors import StoppedError
from torchmatrix._base.processes import acquire_lock, capture, discard, interruptible, interrupts, is_held


def test_a_command_gives_its_status_and_output():
    assert capture(["sh", "-c", "echo out; echo error >&2; exit 3"], discard) == (3, "out\nerror")


def test_stopping_a_command_ends_its_children_in_other_groups(tmp_path):
    lock = tmp_path / "lock"
    script = (
        "import filelock, os, sys, time\n"
        "if os.fork() == 0:\n"
        "    os.setpgid(0, 0)\n"
        "    with filelock.FileLock(sys.argv[1]):\n"
        "        print('started', flush=True)\n"
        "        time.sleep(30)\n"
        "else:\n"
        "    os.wait()\n"
    )

    def stop(line):
        raise StoppedError(line)

    with pytest.raises(StoppedError, match="started"):
        capture([sys.executable, "-c", script, lock], stop)
    with filelock.FileLock(lock, timeout=10) as freed:
        assert freed.is_locked


def test_the_error_of_a_source_follows_its_items():
    def source():
        yield None
        raise KeyError("broken")

    items = interruptible(source)
    assert next(items) is None
    with pytest.raises(KeyError, match="broken"):
        next(items)


def test_a_silent_source_times_out():
    with pytest.raises(TimeoutError):
        list(interruptible(lambda: [threading.Event().wait(5)], silence_limit=0.1))


def test_what_arrived_before_a_signal_is_kept(monkeypatch):
    all_sent = threading.Event()

    def source():
        yield from range(3)
        all_sent.set()
        threading.Event().wait(5)

    items = interruptible(source)
    assert next(items) == 0
    all_sent.wait()
    monkeypatch.setattr(interrupts, "signal_number", signal.SIGINT)
    assert [next(items), next(items)] == [1, 2]
    with pytest.raises(StoppedError, match="SIGINT"):
        next(items)


def test_a_lock_is_held_only_inside(tmp_path):
    with acquire_lock(tmp_path / "lock"):
        assert is_held(tmp_path / "lock")
    assert not is_held(tmp_path / "lock")
