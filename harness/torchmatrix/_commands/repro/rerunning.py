"""Runs the tests that failed for the sender again, and writes the commands that open them."""

import contextlib
import shlex
import sys
from typing import Any, NamedTuple

from torchmatrix._commands.repro.sent import Sent
from torchmatrix._protocol.outcome import RED
from torchmatrix._run import main as runner
from torchmatrix._run.workspace import Workspace
from torchmatrix._vendors import CPU


class Rerun(NamedTuple):
    status: int
    reproduced: list[str]


def results_folder(name: str, workspace: Workspace) -> str:
    """Return where the stack's runs put their results, apart from the user's own."""
    if "out" in workspace.flags:
        return str(workspace.config.path("out"))
    return str(workspace.config.path("out") / name)


def commands(name: str, received: Sent, workspace: Workspace, tests: dict[str, Any], *, lacks_gpu: bool) -> list[str]:
    """Write the commands that open the stack. `tests` is what `find_tests` has returned, or is empty."""
    arguments = [name]
    if "runtime" in workspace.flags:
        arguments += ["--runtime", workspace.options.runtime]
    if received.target and tests:
        arguments += ["--as", received.target]
    elif lacks_gpu or received.ran_on_cpu:
        arguments += ["--device", CPU.device]
    for option in ("project", "config"):
        if tests.get(option):
            arguments += [f"--{option}", str(tests[option])]
    if tests.get("suite"):
        arguments += ["--suite", ",".join(tests["suite"])]
    run = ["torchmatrix", "run", *arguments]
    if tests and received.record:
        selection = received.record.selection
        run += ["--out", results_folder(name, workspace)]
        if selection.full:
            run.append("--full")
        if selection.pytest_args and workspace.options.trust:
            run += ["--", *selection.pytest_args]
    return [shlex.join(run), shlex.join(["torchmatrix", "shell", *arguments])]


def rerun_failures(name: str, received: Sent, workspace: Workspace, tests: dict[str, Any]) -> Rerun:
    """Run the sender's failed tests. `tests` is what `find_tests` has returned."""
    with contextlib.redirect_stdout(sys.stderr):
        summary = runner.run(_rerun_workspace(name, received, workspace).with_flags(**tests))
    red_tests = set()
    for column in summary.columns[name]:
        for test, result in column.results.items():
            if result.outcome in RED:
                red_tests.add(test)
    return Rerun(summary.status, [test for test in received.failed if test in red_tests])


def _rerun_workspace(name: str, received: Sent, workspace: Workspace) -> Workspace:
    assert received.record is not None
    record = received.record
    options = workspace.options
    rerun = workspace.with_flags(stacks=[name], only=received.failed, full=record.selection.full, cold=True)
    rerun = rerun.with_flags(out=results_folder(name, workspace))
    if received.target:
        rerun = rerun.with_flags(targets=[received.target])
    elif received.ran_on_cpu:
        rerun = rerun.with_flags(device="cpu")
    if options.trust:
        rerun = rerun.with_flags(typed_pytest_args=record.selection.pytest_args)
    else:  # pytest's options can load code and delete folders, so only the failed tests' paths are passed
        paths = dict.fromkeys(test.partition("::")[0] for test in received.failed)
        rerun = rerun.with_flags(typed_pytest_args=list(paths))
    return rerun
