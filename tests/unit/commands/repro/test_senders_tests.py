"""The options under which a sender's tests run here, and the commands that are printed for them."""

import shlex

import pytest

from torchmatrix._commands.repro import paste, rerunning, saving
from torchmatrix._commands.repro.senders_tests import find_tests
from torchmatrix._commands.repro.sent import Sent
from torchmatrix._results.storage.record import ColumnRecord, Invocation
from torchmatrix._run.plan import only_column

CONFIG = """
setup = ["shared"]
stack.cuda.pytest-args = ["tests/gpu"]
axis.fast = { off = {}, on = { setup = ["of the value"], pytest-args = ["--fast"] } }
target.small = { extends = "sm_86", shared-bytes = 1000 }
"""


@pytest.mark.parametrize("where", ["enclosed", "enclosed with --config", "named"])
@pytest.mark.parametrize("target", ["", "sm_75", "small"])
def test_each_command_opens_their_column(write_file, workspace_of, working_folder, where, target):
    invocation = Invocation(stack="cuda+fast@on")
    config_name = "torchmatrix.toml"
    if "--config" in where:
        config_name = "ci/gpu.toml"
        invocation.config = f"/their/home/{config_name}"
    config = write_file(f"pack/source/{config_name}", CONFIG)
    write_file("pack/source/test_theirs.py")
    record = ColumnRecord(id="cuda", invocation=invocation)
    if target:
        invocation.targets = [target]
        record.facts["target"] = workspace_of(f"run --config {config}").targets.named([target])[0].as_fact()
    received = Sent(paste.read("torch==2.15.0"), record, folder_with_source=working_folder / "pack")
    saving.save("theirs", {"extends": "cuda"}, None)
    line = "repro pack --trust --runtime venv"
    if where == "named":
        line += " --project pack/source"

    tests = find_tests("theirs", received, workspace_of(line))
    for command in rerunning.commands("theirs", received, workspace_of(line), tests, lacks_gpu=True):
        workspace = workspace_of(shlex.join(shlex.split(command)[1:]))
        plan = only_column(workspace, "run")
        assert (workspace.folder / "test_theirs.py").exists()
        assert (plan.options.setup, plan.options.pytest_args) == (["shared", "of the value"], ["tests/gpu", "--fast"])
        assert (plan.target and plan.target.as_fact()) == record.facts.get("target")
