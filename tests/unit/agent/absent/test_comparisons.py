import ast
from pathlib import Path

import pytest

from torchmatrix._agent.absent import activity, comparisons


def assert_close():
    raise AssertionError("not close")


def run(source, *, has_read_values):
    """Return whether the source ran to its end."""
    activity.start()
    activity.current().has_read_values = has_read_values
    tree = ast.parse(source)
    comparisons.guard_comparisons(tree)
    try:
        exec(compile(tree, "test_x.py", "exec"), {"assert_close": assert_close, "step": assert_close, "pytest": pytest})
    except (AssertionError, pytest.fail.Exception):
        return False
    return True


@pytest.mark.parametrize(
    "source",
    [
        "assert 1 > 2",
        "assert_close()",
        "def f():\n  for _ in 'ab': assert 0\nf()",
        "if 2 > 1:\n  print()\n  pytest.fail('differs')",
        "class Disagreement(AssertionError): pass\nif 2 > 1: raise Disagreement",
    ],
)
def test_a_comparison_is_passed_over_only_once_values_were_read(source):
    assert run(source, has_read_values=True)
    assert not run(source, has_read_values=False)


def test_a_librarys_own_assertion_is_not_passed_over():
    assert not run("step()", has_read_values=True)


def test_an_expected_assertion_still_arrives():
    assert run("with pytest.raises(AssertionError):\n  assert_close()", has_read_values=True)


@pytest.mark.parametrize("source", ["pytest.fail('unreachable')", "assert pytest.fail('Timeout (>1.0s)')"])
def test_an_unconditional_failure_and_a_time_limit_are_not_passed_over(source):
    assert not run(source, has_read_values=True)


def test_other_errors_in_a_comparison_arrive():
    with pytest.raises(ZeroDivisionError):
        run("assert 1 / 0", has_read_values=True)


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("/test/project/tests/utils.py", True),
        ("/test/project/src/lib/testing.py", True),
        ("/test/project/lib/_test_utils.py", True),
        ("/test/project/lib/latest.py", False),
        ("/test/project/lib/ops.py", False),
        ("/venv/torch/testing/_comparison.py", False),
    ],
)
def test_helpers_of_the_projects_tests_are_test_code(module, expected):
    assert comparisons.is_test_code(Path("/test/project"), Path(module)) is expected
