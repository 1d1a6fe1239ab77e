"""What a search as a target makes of its steps, and of a script."""

import pytest

from support.columns import target_column
from torchmatrix._base.errors import UsageError
from torchmatrix._commands.bisect import finding, target_script_test
from torchmatrix._commands.bisect.main import bisect, judge
from torchmatrix._commands.bisect.steps import Step


def test_a_test_that_fits_is_good_and_the_report_says_what_was_not_checked():
    good = Step.from_column(target_column("cpu@2.11.0+sm_75", {"t": "fits"}))
    bad = Step.from_column(target_column("cpu+sm_75", {"t": "failed"}))
    assert judge(good, bad.failed).answer == "good"
    result = finding.make("2.11.0", "2.15.0", {"2.11.0": good, "2.15.0": bad}, {}, bad.failed)
    assert "the limits of Tesla T4. Values were not checked." in finding.bug_report(result, "pytest")


def test_an_end_that_can_have_no_target_is_refused_before_the_other_is_built(workspace_of):
    with pytest.raises(UsageError, match=r"torch 2\.7\.0 is too old"):
        bisect(workspace_of("bisect cpu --as t4 --good 2.7.0 --bad 2.15.0 --runtime venv -- tests"))


@pytest.mark.parametrize(
    ("script", "raised"),
    [
        ("raise SystemExit(125)", pytest.skip.Exception),
        ("raise SystemExit(3)", pytest.fail.Exception),
        ("if __name__ == '__main__': 1 / 0", ZeroDivisionError),
    ],
)
def test_a_script_runs_in_the_tests_own_process(tmp_path, monkeypatch, script, raised):
    (tmp_path / "user_script.py").write_text(script)
    monkeypatch.setattr(target_script_test, "__file__", str(tmp_path / "script_test.py"))
    with pytest.raises(raised):
        target_script_test.test_script(monkeypatch)
