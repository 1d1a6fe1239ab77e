import sys

import pytest

from torchmatrix._base.errors import UsageError
from torchmatrix._run.plan import plan_columns


@pytest.mark.parametrize(
    ("arguments", "ids"),
    [
        ("--runtime current", ["cpu"]),
        ("cuda --torch 2.15.0 --device cpu --runtime current", ["cuda@2.15.0+cpu"]),
        ("cuda --label mine --device cpu --runtime current", ["mine"]),
        ("cpu --host unix://{folder}/a.sock --host unix://{folder}/b.sock", ["cpu+a", "cpu+b"]),
    ],
)
def test_column_ids(working_folder, workspace_of, arguments, ids):
    plans = plan_columns(workspace_of(f"run {arguments.format(folder=working_folder)}"))
    assert [plan.id for plan in plans] == ids


LOCAL_CHOICES = [f"--interpreter {sys.executable}", "--runtime current", "--runtime venv", "--runtime slurm"]


@pytest.mark.parametrize("choice", LOCAL_CHOICES)
def test_a_typed_host_that_would_not_be_used_is_refused(working_folder, workspace_of, choice):
    hosts = f"--host unix://{working_folder}/a.sock --host unix://{working_folder}/b.sock"
    with pytest.raises(UsageError, match="--host names a container engine"):
        plan_columns(workspace_of(f"run cpu {hosts} {choice}"))


@pytest.mark.parametrize("choice", LOCAL_CHOICES)
def test_a_configured_host_that_is_not_used_names_no_column(working_folder, write_file, workspace_of, capsys, choice):
    write_file("torchmatrix.toml", f"host = ['unix://{working_folder}/a.sock', 'unix://{working_folder}/b.sock']")
    (plan,) = plan_columns(workspace_of(f"run cpu {choice}"))
    assert (plan.id, plan.host) == ("cpu", "")
    assert "cpu does not run on its configured `host`" in capsys.readouterr().err


def test_a_plan_has_its_stacks_keys_and_the_flags(write_file, workspace_of):
    write_file("torchmatrix.toml", "runtime = 'current'\npytest-args = ['a']\nstack.cuda.pytest-args = ['b']")
    cpu, cuda = plan_columns(workspace_of("run cpu cuda --cold -- c"))
    assert (cpu.options.pytest_args, cuda.options.pytest_args) == (["a"], ["b"])
    assert (cuda.options.cold, cuda.options.typed_pytest_args) == (True, ["c"])
