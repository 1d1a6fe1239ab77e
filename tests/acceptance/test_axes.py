"""Axes, in venvs that are really built."""

import json

import pytest


def test_a_failure_is_named_by_the_dependency_and_the_flag_that_cause_it(venv_desk, index):
    desk = venv_desk
    index.torch("whl/cpu", "2.13.0+cpu")
    desk.write(
        "torchmatrix.toml",
        f"""
        stack.cpu.python = "{desk.python}"
        axis.numpy = {{ old = {{ deps = ["numpy<2"] }}, new = {{}} }}
        axis.fast = {{ off = {{}}, on = {{ env = {{ FAST = "1" }} }} }}
        leave-out = [{{ numpy = "old", fast = "on" }}]
        """,
    )
    desk.write(
        "tests/test_it.py",
        """
        import os
        from importlib.metadata import version
        def test_numpy(): assert version("numpy") == "2.4.6"
        def test_flag(): assert "FAST" not in os.environ
        """,
    )
    finished = desk("run", "cpu@2.13.0")
    assert (finished.status, len(finished.columns)) == (1, 3), finished
    verdicts = {test["id"].rpartition("::")[2]: test["verdict"]["text"] for test in finished.report["tests"]}
    assert verdicts == {"test_numpy": "only with numpy old", "test_flag": "only with fast on"}
    venvs = desk.folder.with_name("cache").glob("venvs/*/lib/*/site-packages/torch")
    assert len(list(venvs)) == 1


def test_no_other_python_stands_in_for_that_of_a_value(venv_desk, index):
    index.torch("whl/cpu", "2.13.0+cpu")
    venv_desk.write("torchmatrix.toml", "axis.python.absent.python = '3.40'")
    venv_desk.write("tests/test_it.py", "def test_it(): pass")
    finished = venv_desk("run", "cpu@2.13.0", env={"UV_PYTHON_DOWNLOADS": "never"})
    assert (finished.status, finished.column["status"]) == (3, "incomplete"), finished
    assert "3.40" in finished.column["reason"]


@pytest.mark.slow
def test_bisect_keeps_to_the_chosen_value(venv_desk, index):
    for minor in (12, 13, 14):
        index.torch("simple", f"2.{minor}.0", extra=f"\nMINOR = {minor}")
    venv_desk.write("torchmatrix.toml", "axis.fast = { off = {}, on = { env = { FAST = '1' } } }")
    venv_desk.write("case.py", "import os, torch\nassert torch.MINOR < 14 or 'FAST' not in os.environ")
    ends = ("--good", "2.12", "--bad", "2.14")
    finished = venv_desk("bisect", "cpu", "--axis", "fast=on", *ends, "--script", "case.py", "--json")
    assert json.loads(finished.stdout)["good"] == "2.13.0", finished
