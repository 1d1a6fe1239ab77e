"""Tries one version, and remembers the answer so that an interrupted search can go on."""

import difflib
import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from torchmatrix._base.errors import Exit, UsageError
from torchmatrix._base.files import cache_folder, folder_size, write_json
from torchmatrix._base.processes import interrupts
from torchmatrix._project.files import Project
from torchmatrix._project.requirements import Needs
from torchmatrix._protocol.outcome import GREEN, RED
from torchmatrix._results.analysis import causes
from torchmatrix._results.model import Column
from torchmatrix._run import main as runner
from torchmatrix._run.plan import plan_columns
from torchmatrix._run.progress import Display
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.ownership import remove_tree

_SCRIPT_FOLDER = "torchmatrix_bisect"
_DOWNLOAD_LIMIT = 15 * 1024**3
_ALIKE = 0.7


@dataclass
class Step:
    passed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)  # each test's message
    problem: str = ""
    packages: dict[str, str] = field(default_factory=dict)
    facts: dict[str, object] = field(default_factory=dict)


def _exception_and_words(message: str) -> tuple[str, str]:
    """The innermost exception: releases wrap the same error in different ones."""
    text = causes.headline(message).removeprefix("Failed: ")
    names = list(re.finditer(r"\b\w*(?:Error|Exception)\b|\bSIG[A-Z]+\b|^Timeout|^exit status \d+", text))
    return (names[-1][0], causes.general(text[names[-1].end() :])) if names else ("", causes.general(text))


def is_same_failure(first: str, second: str) -> bool:
    """Wording drifts between releases, so it need only be alike."""
    (name, words), (other_name, other_words) = _exception_and_words(first), _exception_and_words(second)
    return name == other_name and difflib.SequenceMatcher(None, words, other_words, autojunk=False).ratio() >= _ALIKE


class Steps:
    def __init__(self, request: Workspace, script: bytes | None, repeat: int, folder: Path, display: Display) -> None:
        self._request, self._script, self._repeat, self._folder, self._display = (
            request,
            script,
            repeat,
            folder,
            display,
        )
        self._memory = folder / "steps.json"
        stored = json.loads(self._memory.read_text(encoding="utf-8")) if self._memory.exists() else {}
        self.done: dict[str, Step] = {version: Step(**fields) for version, fields in stored.items()}

    def _workspace(self, version: str, only: list[str]) -> Workspace:
        workspace = self._request.with_flags(
            releases=[version], out=str(self._folder / "results"), on_missing="fail", retries=0, only=only, cold=True
        )
        if self._script is not None:
            arguments = ["-c", f"{_SCRIPT_FOLDER}/pytest.ini", f"{_SCRIPT_FOLDER}/script_test.py"]
            workspace = workspace.with_flags(
                pytest_args=[], preload=False, require_device_use=False, workers=1, typed_pytest_args=arguments
            )
        workspace.known_failures = []
        workspace.uv_cache = str(cache_folder("bisect", "downloads"))
        if self._script is not None:
            added: Mapping[str, Path | bytes] = {
                f"{_SCRIPT_FOLDER}/pytest.ini": b"[pytest]\n",
                f"{_SCRIPT_FOLDER}/script_test.py": Path(__file__).with_name("script_test.py"),
                f"{_SCRIPT_FOLDER}/user_script.py": self._script,
            }
            if not workspace.options.project:
                workspace.project, workspace.needs = Project(self._folder, []), Needs()
            workspace.project = replace(workspace.project, added=added)
        return workspace

    def _run(self, workspace: Workspace) -> Column:
        plans = plan_columns(workspace)
        if len(plans) > 1:
            raise UsageError("`bisect` runs on one host. Name one with --host.")
        try:
            for _ in range(self._repeat):
                outcome = runner.execute(workspace, plans, self._display)
                interrupts.check()
                ((column,),) = outcome.columns.values()
                if outcome.status == Exit.USAGE:
                    raise UsageError("\n".join(column.reasons))
                if column.status != "passed":
                    break
        finally:
            plans[0].runtime.discard_built()
            if folder_size(downloads := cache_folder("bisect", "downloads")) > min(
                _DOWNLOAD_LIMIT, shutil.disk_usage(downloads).free
            ):
                remove_tree(downloads)
        return column

    def take(self, version: str, only: list[str]) -> Step:
        if version in self.done:
            return self.done[version]
        column = self._run(self._workspace(version, only))
        step = Step(
            [test for test, result in column.results.items() if result.outcome in GREEN],
            {test: result.message for test, result in column.results.items() if result.outcome in RED},
            "\n".join(column.reasons),
            column.packages,
            column.facts,
        )
        if column.results:  # a failed install may have been the network's fault, and is tried again next time
            self.done[version] = step
            write_json(self._memory, {name: asdict(found) for name, found in self.done.items()})
        return step
