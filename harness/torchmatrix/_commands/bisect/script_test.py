"""Copied into a job to run the user's script as a test, so that bisection needs no runner of its own."""

import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

_CANNOT_TELL = 125  # as for `git bisect run`
_ERROR_LINE = re.compile(r"^[\w.]*(?:Error|Exception|Failed|Unsupported)\b.*", re.MULTILINE)


def test_script() -> None:
    script = Path(__file__).with_name("user_script.py")
    process = subprocess.run([sys.executable, script], capture_output=True, text=True, errors="replace", check=False)
    print(process.stdout, process.stderr)
    if process.returncode == 0:
        return
    if process.returncode == _CANNOT_TELL:
        pytest.skip("the script cannot tell")
    if process.returncode < 0:
        pytest.fail(f"killed by {signal.Signals(-process.returncode).name}", pytrace=False)
    error_lines = _ERROR_LINE.findall(process.stderr)
    if error_lines:
        pytest.fail(error_lines[-1], pytrace=False)
    pytest.fail(f"exit status {process.returncode}", pytrace=False)
