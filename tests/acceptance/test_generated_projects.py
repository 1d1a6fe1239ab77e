"""Generated projects get the outcomes and the exit status that plain pytest gives them.

A crash would end plain pytest, so there the same fault is an ordinary failure, and only its own row may differ.
"""

import json
import subprocess
import sys
from dataclasses import dataclass

import hypothesis
import pytest
from hypothesis import strategies as st

from support.command import Desk

ACTIONS = {
    "pass": "pass",
    "fail": "assert False",
    "skip": "pytest.skip('no')",
    "xfail": "pytest.xfail('known')",
    "warn": "warnings.warn('old')",
    "crash": "crash()",
    # Only in one process, and with no crash, is the state that tests share the same as under plain pytest.
    "depend": "assert len(seen) % 2",
}
MARKS = ("", "skip", "xfail", "xfail(strict=True)", "parametrize('n', range(2))", "filterwarnings('error')")
HOOKS = {
    "reverse": "def pytest_collection_modifyitems(items): items.reverse()",
    "veto": "def pytest_sessionfinish(session): session.exitstatus = session.exitstatus or 1",
    "forgive": (
        "@pytest.hookimpl(wrapper=True)\n"
        "def pytest_runtest_makereport(item):\n"
        "    report = yield\n"
        "    if report.failed and report.when == 'teardown': report.outcome = 'passed'\n"
        "    return report"
    ),
}
COMMON = """\
import os, warnings, pytest
seen = []
def crash():
    if "TORCHMATRIX_DEVICE" in os.environ: os.abort()
    pytest.fail("crashed")
"""
# The reference reads pytest's own summary, and shares no code with the harness.
REFERENCE_PLUGIN = """\
import json
def pytest_terminal_summary(terminalreporter):
    outcomes = {}
    for category in ("passed", "xpassed", "skipped", "xfailed", "error", "failed"):
        for report in terminalreporter.stats.get(category, []):
            outcomes[report.nodeid] = "crashed" if "Failed: crashed" in report.longreprtext else category
    with open("../reference.json", "w") as file: json.dump(outcomes, file)
"""


@dataclass
class Project:
    fixtures: list  # of (scope, set-up, teardown)
    modules: list  # of lists of (mark, fixture's number, action)
    hooks: set

    def write(self, desk):
        desk.write("common.py", COMMON)
        conftest = ["from common import *", *(HOOKS[name] for name in sorted(self.hooks))]
        for number, (scope, set_up, teardown) in enumerate(self.fixtures):
            body = f"    {ACTIONS[set_up]}\n    yield\n    {ACTIONS[teardown]}"
            conftest.append(f"@pytest.fixture(scope='{scope}')\ndef fixture_{number}():\n{body}")
        desk.write("conftest.py", "\n".join(conftest))
        for number, tests in enumerate(self.modules):
            lines = ["from common import *", "class TestIt:"]
            for index, (mark, fixture, action) in enumerate(tests):
                arguments = f"self, fixture_{fixture % len(self.fixtures)}" + (", n" if "'n'" in mark else "")
                lines += [f"    @pytest.mark.{mark}"] if mark else []
                lines.append(f"    def test_{index}({arguments}): seen.append(1); {ACTIONS[action]}")
            desk.write(f"test_{number}.py", "\n".join(lines))


@st.composite
def projects(draw, *, is_one_process):
    keeps_state = is_one_process and draw(st.booleans())
    actions = ["pass", "pass", "fail", "skip", "xfail", "warn", "depend" if keeps_state else "crash"]
    if draw(st.integers(0, 3)) == 0:
        actions = ["pass", "skip", "xfail"]  # so that some projects are green
    fixtures = []
    for scope in draw(st.lists(st.sampled_from(["function", "class", "module", "session"]), min_size=1, max_size=4)):
        set_up = draw(st.sampled_from(["pass", "pass", *actions[:-1]]))
        # A wide fixture's teardown belongs to whichever test is the last in its process.
        can_fail_late = "fail" in actions and (keeps_state or scope == "function")
        fixtures.append((scope, set_up, draw(st.sampled_from(["pass", "fail"])) if can_fail_late else "pass"))
    tests = st.tuples(st.sampled_from(MARKS), st.integers(0, 3), st.sampled_from(actions))
    modules = draw(st.lists(st.lists(tests, min_size=2, max_size=5), min_size=1, max_size=3))
    for module in modules:
        for index, (mark, fixture, action) in enumerate(module):
            if action == "crash" and "xfail" in mark:  # no mark excuses a crash
                module[index] = ("", fixture, action)
    return Project(fixtures, modules, draw(st.sets(st.sampled_from(sorted(HOOKS)), max_size=2)))


def check_against_plain_pytest(project, desk):
    project.write(desk)
    (desk.folder.parent / "reference.py").write_text(REFERENCE_PLUGIN)
    env = {**desk.env, "PYTHONPATH": str(desk.folder.parent), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-p", "reference", "-p", "no:cacheprovider"]
    plain = subprocess.run(command, cwd=desk.folder, env=env, capture_output=True, check=False)
    expected = json.loads((desk.folder.parent / "reference.json").read_text())
    finished = desk("run", "cpu")
    rows = {test["id"]: test["results"]["cpu"]["outcome"] for test in finished.report["tests"]}
    assert {test: rows[test] for test in rows if "::" in test} == expected
    expected_status = plain.returncode
    if expected_status == 0 and not {"passed", "xpassed"} & set(expected.values()):
        expected_status = 3  # a run in which nothing passed is never green
    assert finished.status == expected_status


@pytest.mark.parametrize("count", [5, pytest.param(40, marks=pytest.mark.slow)])
@pytest.mark.parametrize("either_mode", ["1", "2"], ids=["one-process", "two-workers"], indirect=True)
def test_outcomes_and_exit_status_are_those_of_plain_pytest(desk, tmp_path_factory, either_mode, count):
    @hypothesis.settings(max_examples=count, phases=[hypothesis.Phase.generate])
    @hypothesis.given(projects(is_one_process=either_mode == 1))
    def check(project):
        folder = tmp_path_factory.mktemp("generated") / "project"
        check_against_plain_pytest(project, Desk(folder, desk.env))

    check()
