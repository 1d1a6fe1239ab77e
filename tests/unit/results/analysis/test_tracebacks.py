"""The causes in what a real pytest writes, in each of its styles of traceback."""

import subprocess
import sys

import pytest

from torchmatrix._results.analysis import matrix
from torchmatrix._results.storage import load

LIBRARY = """
def lookup():
    return {}["layer"]

def step(function):
    try:
        function()
    except Exception as error:
        raise RuntimeError("step failed") from error

def norm(width):
    assert width % 2 == 0

def close(error):
    assert error < 0.001, f"max diff {error} is too large"
"""
TESTS = """
import multiprocessing, subprocess, sys
import pytest
import library

def same(a, b):
    assert a == b

def python(code):
    process = subprocess.run([sys.executable, "-S", "-c", code], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr

@pytest.fixture
def data():
    raise OSError("no data")

def test_direct(): library.lookup()
def test_wrapped(): library.step(library.lookup)
def test_in_a_pool():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        pool.apply(library.lookup)
def test_wrapped_other(): library.step(lambda: 1 / 0)
def test_after_a_handled_error():
    try:
        library.lookup()
    except KeyError:
        int("x")
def test_odd_a(): library.norm(3)
def test_odd_b(): library.norm(5)
def test_close_a(): library.close(0.5)
def test_close_b(): library.close(0.5)
@pytest.mark.parametrize("word", ["relu", "gelu"])
def test_same_a(word): same(word, "silu")
def test_same_b(): same("relu", "silu")
def test_child_a(): python("[][0]")
def test_child_b(): python("nothing")
def test_data_a(data): pass
def test_data_b(data): pass
"""
CAUSES = {
    "direct wrapped in_a_pool": "KeyError: 'layer'",
    "wrapped_other": "ZeroDivisionError: division by zero (raised as RuntimeError: step failed)",
    "after_a_handled_error": "ValueError: invalid literal for int() with base 10: 'x'",
    "odd_a odd_b": "AssertionError",
    "close_a": "AssertionError: max diff 0.5 is too large",
    "close_b": "AssertionError: max diff 0.5 is too large",
    "same_a[relu] same_a[gelu]": "AssertionError: assert 'relu' == 'silu'",
    "same_b": "AssertionError: assert 'relu' == 'silu'",
    "child_a": "IndexError: list index out of range",
    "child_b": "NameError: name 'nothing' is not defined",
    "data_a data_b": "OSError: no data",
}


@pytest.mark.parametrize("style", ["auto", "short", "native"])
def test_failures_are_grouped_by_their_innermost_error(tmp_path, style):
    project = tmp_path / "project"
    project.mkdir()
    (project / "library.py").write_text(LIBRARY)
    (project / "test_all.py").write_text(TESTS)
    command = [sys.executable, "-m", "pytest", "--disable-plugin-autoload", f"--tb={style}", "--junitxml=out.xml"]
    subprocess.run(command, cwd=project, capture_output=True, check=False)

    built = matrix.build(load.load([str(project / "out.xml")]))

    causes = {}
    for cause in built.causes:
        tests = [built.rows[row].id.removeprefix("test_all.py::test_") for row in cause.rows]
        causes[" ".join(tests)] = cause.message
    assert causes == CAUSES
    assert built.causes[0].place == "library.py:3"
