"""Tries one version, and remembers the answer so that an interrupted search can go on."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from torchmatrix._base.errors import Exit, UsageError
from torchmatrix._base.files import folder_size, write_json
from torchmatrix._base.locations import cache_folder
from torchmatrix._base.processes import interrupts
from torchmatrix._project.files import Project
from torchmatrix._project.requirements import ProjectRequirements
from torchmatrix._protocol.outcome import GREEN, RED, Outcome
from torchmatrix._results.model import Column, Status
from torchmatrix._run.execute import execute
from torchmatrix._run.plan import ColumnPlan, only_column
from torchmatrix._run.progress import Display
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.ownership import remove_tree
from torchmatrix._vendors.targets import is_none

_SCRIPT_FOLDER = "torchmatrix_bisect"
_DOWNLOAD_LIMIT = 15 * 1024**3


@dataclass
class Step:
    """What one version did."""

    passed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)  # each test's message
    problem: str = ""
    packages: dict[str, str] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_column(cls, column: Column) -> "Step":
        step = cls(problem="\n".join(column.reasons), packages=column.packages, facts=column.facts)
        for test, result in column.results.items():
            if result.outcome in GREEN | {Outcome.FITS}:
                step.passed.append(test)
            elif result.outcome in RED:
                step.failed[test] = result.message
        return step

    @property
    def first_failure(self) -> str:
        return next(iter(self.failed.values()), "")

    def passes(self, test: str) -> bool:
        if test in self.passed:
            return True
        # A module that cannot be imported is a row of its own, and has none once it can.
        return test not in self.failed and any(name.startswith(f"{test}::") for name in self.passed)


class Steps:
    """The steps of one search, kept in `folder`."""

    def __init__(self, workspace: Workspace, script: str | None, folder: Path, display: Display) -> None:
        self._workspace = workspace
        self._script = script
        self._folder = folder
        self._display = display
        self._file = folder / "steps.json"
        self.done: dict[str, Step] = {}  # by version
        if self._file.exists():
            for version, fields in json.loads(self._file.read_bytes()).items():
                self.done[version] = Step(**fields)

    def take(self, version: str, only: Sequence[str] = ()) -> Step:
        """Run the tests, or only these, on a version, unless that was done before."""
        if version in self.done:
            return self.done[version]
        column = self._run(self._workspace_for(version, only))
        step = Step.from_column(column)
        if column.results:  # a failed install may have been the network's fault, and is tried again next time
            self.done[version] = step
            write_json(self._file, {name: asdict(done) for name, done in self.done.items()})
        return step

    def _workspace_for(self, version: str, only: Sequence[str]) -> Workspace:
        out = str(self._folder / "results")
        workspace = self._workspace.with_flags(
            releases=[version], only=list(only), out=out, on_missing="fail", retries=0, cold=True
        )
        if self._script is not None:
            workspace = _running_script(workspace, self._script, self._folder)
        workspace.known_failures = []
        workspace.uv_cache = str(cache_folder("bisect", "downloads"))
        return workspace

    def _run(self, workspace: Workspace) -> Column:
        plan = only_column(workspace, "bisect")
        try:
            for _ in range(workspace.options.repeat):
                column = self._run_once(workspace, plan)
                if column.status not in (Status.PASSED, Status.FITS):
                    break
        finally:
            plan.runtime.discard_built()
            _limit_downloads()
        return column

    def _run_once(self, workspace: Workspace, plan: ColumnPlan) -> Column:
        summary = execute(workspace, [plan], self._display)
        interrupts.check()
        column = summary.columns[plan.stack.name][0]
        if summary.status == Exit.USAGE:
            raise UsageError("\n".join(column.reasons))
        return column


def _running_script(workspace: Workspace, script: str, empty_root: Path) -> Workspace:
    """Return a workspace whose one test runs the script. It has a project only if --project names one."""
    workspace = workspace.with_flags(
        pytest_args=[],
        typed_pytest_args=["-c", f"{_SCRIPT_FOLDER}/pytest.ini", f"{_SCRIPT_FOLDER}/script_test.py"],
        preload=False,
        require_device_use=False,
        workers=1,
    )
    if not workspace.options.project:
        workspace.project = Project(empty_root, [])
        workspace.requirements = ProjectRequirements()
    test_file = "script_test.py"
    if not is_none(workspace.options.targets):
        test_file = "target_script_test.py"
    added: dict[str, Path | bytes] = {
        f"{_SCRIPT_FOLDER}/pytest.ini": b"[pytest]\n",
        f"{_SCRIPT_FOLDER}/script_test.py": Path(__file__).with_name(test_file),
        f"{_SCRIPT_FOLDER}/user_script.py": script.encode(),
    }
    workspace.project = replace(workspace.project, added=added)
    return workspace


def _limit_downloads() -> None:
    downloads = cache_folder("bisect", "downloads")
    limit = min(_DOWNLOAD_LIMIT, shutil.disk_usage(downloads).free)
    if folder_size(downloads) > limit:
        remove_tree(downloads)
