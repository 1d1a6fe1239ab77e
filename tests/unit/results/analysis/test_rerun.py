import shlex

import pytest

from torchmatrix._protocol.attempts import ROWS_WITHOUT_A_TEST
from torchmatrix._results.analysis import rerun
from torchmatrix._results.model import Column
from torchmatrix._results.storage.record import Invocation, Selection
from torchmatrix._run.invocation import invocation_of, selection_of
from torchmatrix._run.plan import plan_columns

TEST = "t.py::test_a[it's $(a) -- b]"


def column_of(workspace):
    (plan,) = plan_columns(workspace)
    invocation = invocation_of(plan, workspace, str).model_dump()
    return Column(plan.id, invocation=invocation, selection=selection_of(workspace, str).model_dump())


@pytest.mark.parametrize(
    ("config", "arguments"),
    [
        ('suites = ["environment"]\npytest-args = ["-W", "error"]', ""),
        ('suites = ["environment"]\ndeps = ["scipy"]\nsetup = ["make"]', ""),
        ('deps = ["scipy"]', ""),
        ('pytest-args = ["tests"]', "--suite environment,indexing --full"),
        ("hash-seed = 5\ntest-timeout = 9\nworkers = 2", "--hash-seed 0 --test-timeout 600 --workers auto"),
        ("", "--workers 1 --retries 2 --cold --test-timeout 1234567.5 --device cpu"),
        ("", "--project lib --config=-odd.toml -- -k 'a or b'"),
        ("", "--project lib"),
    ],
)
def test_the_rerun_command_runs_the_same_thing(write_file, workspace_of, config, arguments):
    write_file("torchmatrix.toml", config)
    write_file("lib/torchmatrix.toml", 'suites = ["environment"]\nretries = 1')
    write_file("-odd.toml", "retries = 3")
    first = workspace_of(f"run cpu --runtime current {arguments}")
    second = workspace_of(rerun.command(column_of(first), TEST).removeprefix("torchmatrix"))
    assert second.options.model_dump(exclude={"only", "out"}) == first.options.model_dump(exclude={"only", "out"})
    assert second.project.suites == first.project.suites
    assert second.options.only == [TEST]
    assert second.config.path("out") == first.config.path("out") / "rerun"
    assert rerun.command(column_of(second), TEST) == rerun.command(column_of(first), TEST)


def test_an_option_without_a_flag_is_repeated_as_its_variable(workspace_of, monkeypatch):
    monkeypatch.setenv("TORCHMATRIX_PRELOAD", "0")
    command = rerun.command(column_of(workspace_of("run cpu --runtime current")), TEST)
    assert shlex.split(command)[:2] == ["TORCHMATRIX_PRELOAD=false", "torchmatrix"]


@pytest.mark.parametrize("row", sorted(ROWS_WITHOUT_A_TEST))
def test_a_row_without_a_test_reruns_everything(workspace_of, row):
    column = column_of(workspace_of("run cpu --runtime current -- -x"))
    assert rerun.command(column, row) == "torchmatrix run cpu --runtime current --out results/rerun -- -x"


@pytest.mark.parametrize(("configured_args", "flag"), [([], " --suite environment"), (["-W", "error"], "")])
def test_a_column_of_the_first_release(configured_args, flag):
    invocation = Invocation(stack="cuda", runtime="docker", out="results", hash_seed=5, workers=0)
    selection = Selection(suites=["environment"], configured_args=configured_args)
    column = Column("cuda", invocation=invocation.model_dump(), selection=selection.model_dump())
    expected = f"torchmatrix run cuda --runtime docker --hash-seed 5 --out results/rerun{flag} --only=t"
    assert rerun.command(column, "t") == expected


def test_a_foreign_column_has_no_command():
    assert rerun.command(Column("junit"), "t") == ""
