import pytest

from torchmatrix._commands.repro.sent import is_plain_id
from torchmatrix._protocol.attempts import ROWS_WITHOUT_A_TEST


@pytest.mark.parametrize("test", [*sorted(ROWS_WITHOUT_A_TEST), "-pplugin", "@args", "/t.py::a", "a/../../t.py::a"])
def test_an_id_that_is_no_path_in_the_project_does_not_reach_pytest(test):
    assert not is_plain_id(test)


def test_parameters_may_hold_anything():
    assert is_plain_id("tests/test a.py::test_b[../--x]")
