"""Copied into a job to run the user's script as a test. It runs in the test's process, which alone sees the target."""

import runpy
import sys
from pathlib import Path

import pytest

_CANNOT_TELL = 125  # as for `git bisect run`


def test_script(monkeypatch: pytest.MonkeyPatch) -> None:
    script = str(Path(__file__).with_name("user_script.py"))
    monkeypatch.setattr(sys, "argv", [script])
    status = None
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as ending:
        status = ending.code
    if status == _CANNOT_TELL:
        pytest.skip("the script cannot tell")
    if status:
        pytest.fail(f"exit status {status}", pytrace=False)
