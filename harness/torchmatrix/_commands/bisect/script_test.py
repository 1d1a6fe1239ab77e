"""Copied into a job to run the user's script as a test, so that bisection needs no runner of its own."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

_CANNOT_TELL = 125  # as for `git bisect run`


def test_script() -> None:
    script = Path(__file__).with_name("user_script.py")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, errors="replace", check=False)
    print(done.stdout, done.stderr)
    if done.returncode == _CANNOT_TELL:
        pytest.skip("the script cannot tell")
    if done.returncode < 0:
        pytest.fail(f"killed by {signal.Signals(-done.returncode).name}", pytrace=False)
    if done.returncode:
        errors = re.findall(r"^[\w.]*(?:Error|Exception|Failed|Unsupported)\b.*", done.stderr, re.MULTILINE)
        pytest.fail(errors[-1] if errors else f"exit status {done.returncode}", pytrace=False)
