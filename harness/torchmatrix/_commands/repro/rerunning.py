"""Runs the tests that failed for the sender again, on the rebuilt stack."""

import contextlib
import sys
from typing import Any, NamedTuple

from torchmatrix._commands.repro import saving
from torchmatrix._commands.repro.sent import Sent
from torchmatrix._project import files
from torchmatrix._protocol.outcome import RED
from torchmatrix._run import main as runner
from torchmatrix._run.workspace import Workspace


class NoTestsError(Exception):
    """The sender's tests are not at hand. The message says how to get them."""


class Rerun(NamedTuple):
    status: int
    reproduced: list[str]


def find_tests(name: str, received: Sent, workspace: Workspace) -> dict[str, Any]:
    """Return the options that select the sender's tests, by field name. Enclosed source is kept for that."""
    assert received.record is not None
    options = workspace.options
    if suites := received.record.selection.suites:
        return {"suite": suites, "project": None}
    if options.project:
        return {"project": options.project, "config": options.config}
    if received.folder_with_source and options.trust:
        adopted = saving.adopt_source(name, received.folder_with_source, workspace.config)
        return {"project": adopted.project, "config": adopted.config_file}
    if files.looks_like_project(workspace.folder) and workspace.project.digest == received.record.source:
        return {"config": options.config}
    if received.folder_with_source:
        raise NoTestsError("their test code is enclosed, and running it needs --trust")
    raise NoTestsError("name a copy of their project with --project")


def results_folder(name: str, workspace: Workspace) -> str:
    """Return where the stack's runs put their results, apart from the user's own."""
    if "out" in workspace.flags:
        return str(workspace.config.path("out"))
    return str(workspace.config.path("out") / name)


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
    if record.invocation.device == "cpu":
        rerun = rerun.with_flags(device="cpu")
    if options.trust:
        rerun = rerun.with_flags(typed_pytest_args=record.selection.pytest_args)
    else:  # pytest's options can load code and delete folders, so only the failed tests' paths are passed
        paths = dict.fromkeys(test.partition("::")[0] for test in received.failed)
        rerun = rerun.with_flags(typed_pytest_args=list(paths))
    return rerun
