import ast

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
    except AssertionError:
        return False
    return True


@pytest.mark.parametrize("source", ["assert 1 > 2", "assert_close()", "def f():\n  for _ in 'ab': assert 0\nf()"])
def test_a_comparison_is_passed_over_only_once_values_were_read(source):
    assert run(source, has_read_values=True)
    assert not run(source, has_read_values=False)


def test_a_librarys_own_assertion_is_not_passed_over():
    assert not run("step()", has_read_values=True)


def test_an_expected_assertion_still_arrives():
    assert run("with pytest.raises(AssertionError):\n  assert_close()", has_read_values=True)
