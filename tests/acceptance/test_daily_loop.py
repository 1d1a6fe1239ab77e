"""See what broke, debug it, fix it and run just that again, with the commands that the report prints."""

import json
import shlex
from xml.etree import ElementTree

import jsonschema
import pytest

from support.command import REPOSITORY

CONFIG = """
    stacks = ["slow", "fast"]
    pytest-args = ["tests", "-n", "0"]
    stack.slow = { extends = "cpu" }
    stack.fast = { extends = "cpu", env = { FAST = "1" } }
"""
BROKEN = """
    import os
    def double(n):
        if os.getenv('FAST'):
            raise ValueError("no kernel")
        return 2 * n
"""


def printed(finished, label):
    (line,) = [line for line in finished.stdout.splitlines() if line.strip().startswith(f"{label}: ")]
    return shlex.split(line.partition(f"{label}: ")[2])[1:]


def test_a_failure_is_debugged_fixed_and_rerun(desk, tmp_path):
    desk.write("torchmatrix.toml", CONFIG)
    desk.write("lib.py", BROKEN)
    desk.write(
        "tests/test_it.py",
        f"""
        import lib, pytest
        @pytest.mark.parametrize("n", ["it's", "$(x)"])
        def test_double(n, device): assert lib.double(n)
        def test_other():
            with open("{tmp_path}/runs", "a") as file: file.write("x")
    """,
    )
    first = desk("run")
    assert [word for word in printed(first, "rerun") if word.startswith("--only")] == [
        "--only=tests/test_it.py::test_double[it's]",
        "--only=tests/test_it.py::test_double[$(x)]",
    ]
    desk.write("lib.py", BROKEN.replace("no kernel", "edited: no kernel"))
    debugged = desk(*printed(first, "debug"), stdin="p n * 2\nquit\n")
    assert all(text in debugged.stdout for text in ("edited: no kernel", "(Pdb)", "it'sit's")), debugged
    desk.write("lib.py", BROKEN.replace("os.getenv('FAST')", "os.getenv('FAST') and n == '$(x)'"))
    half_fixed = desk(*printed(first, "After a fix"))
    assert (half_fixed.status, half_fixed.columns["fast"]["counts"]) == (1, {"failed": 1, "passed": 2}), half_fixed
    desk.write("lib.py", "def double(n): return 2 * n")
    fixed = desk("run", "--failed")
    assert [(column["counts"], column["stale"]) for column in fixed.columns.values()] == [({"passed": 3}, False)] * 2
    assert (fixed.status, (tmp_path / "runs").read_text()) == (0, "xx")
    assert "from before the source changed" in fixed.stdout
    assert "nothing ran" in desk("run", "--failed").stderr


def test_failed_reruns_mended_modules_and_missing_tests_and_renamed_ones(desk):
    desk.write("test_a.py", "def test_fine(): pass\ndef test_old(): 1 / 0\ndef test_after(): pass")
    desk.write("test_b.py", "import absent")
    assert desk("run", "cpu", "--", "--maxfail", "2").column["counts"] == {
        "failed": 1,
        "error": 1,
        "missing": 1,
        "passed": 1,
    }
    desk.write("test_a.py", "def test_fine(): pass\ndef test_renamed(): pass\ndef test_after(): pass")
    desk.write("test_b.py", "def test_new(): pass")
    finished = desk("run", "cpu", "--failed")
    assert finished.outcomes() == dict.fromkeys(["test_fine", "test_renamed", "test_after", "test_new"], "passed")
    assert (finished.status, "no longer collected: test_a.py::test_old" in finished.stdout) == (0, True)


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [["--", "-k", "nothing"], ["--", "--typo"]], ids=["deselected", "refused"])
def test_failed_never_clears_a_failure_that_it_did_not_run(desk, arguments):
    desk.write("test_it.py", "def test_fine(): pass\ndef test_wrong(): 1 / 0")
    desk("run", "cpu")
    assert desk("run", "--failed", *arguments).status in (1, 2)
    assert desk("report", "results").outcomes() == {"test_fine": "passed", "test_wrong": "failed"}


@pytest.mark.slow
def test_failed_runs_the_whole_column_where_the_session_failed(desk):
    desk.write("conftest.py", "def pytest_sessionfinish(session): session.exitstatus = 1")
    desk.write("test_it.py", "def test_a(): pass")
    assert desk("run", "cpu").status == 1
    desk.write("conftest.py", "")
    finished = desk("run", "--failed")
    assert (finished.status, finished.outcomes()) == (0, {"test_a": "passed"})


def test_the_device_fixture_works_in_a_shell_and_under_plain_pytest(desk):
    desk.write(
        "test_it.py",
        """
        import pytest
        def test_device(device): assert device == "cpu"
        @pytest.mark.torchmatrix(gpus=2)
        def test_two(): assert False
    """,
    )
    only_ours = ["env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1", "python", "-m", "pytest", "--strict-markers"]
    assert "1 passed, 1 skipped" in desk("shell", "cpu", "--", *only_ours).stdout
    assert "1 passed, 1 skipped" in desk("--strict-markers", program=("-m", "pytest")).stdout


@pytest.mark.slow
@pytest.mark.engine
def test_debug_attaches_to_a_container(docker_desk):
    docker_desk.write("test_it.py", "def test_a(device): secret = 6 * 7; assert False\ndef test_b(): assert False")
    debugged = docker_desk("debug", "cpu", "test_it.py::test_a", stdin="p secret, device\ncontinue\n")
    assert (debugged.status, "(42, 'cpu')" in debugged.stdout, "1 failed" in debugged.stdout) == (1, True, True)


def test_coverage_is_combined_across_vendors_under_the_projects_paths(desk):
    desk.write("torchmatrix.toml", "pytest-args = ['--cov=lib', '--cov-branch']\ncoverage-fail-under = 100")
    desk.write(
        "src/lib/ops.py",
        """\
        import os
        def kernel():
            if os.environ["TORCHMATRIX_VENDOR"] == "cuda":
                return "ptx"
            return "loop"
    """,
    )
    desk.write("src/lib/__init__.py", "")
    desk.write("test_it.py", "from lib import ops\ndef test_a(): ops.kernel()")
    both = desk("run", "cpu", "cuda", "--device", "cpu")
    jsonschema.validate(both.report, json.loads((REPOSITORY / "docs/report.schema.json").read_text()))
    coverage = both.report["coverage"]
    assert (both.status, coverage["percent"]) == (0, 100), both
    assert coverage["only"] == {"cpu": {"src/lib/ops.py": [5]}, "cuda": {"src/lib/ops.py": [4]}}
    for text in (both.stdout, (both.out / "report.md").read_text(), (both.out / "report.html").read_text()):
        assert "Only cuda ran 1 line" in text
    root = ElementTree.parse(both.out / "coverage.xml").getroot()
    assert (root.get("line-rate"), root.get("branch-rate")) == ("1", "1")
    assert root.find(".//class[@filename='src/lib/ops.py']/lines/line[@number='3']").get("branch") == "true"
    one = desk("report", "results/columns/cpu+cpu", "--out", "one")
    assert (one.status, one.report["exit_status"]) == (1, 1)
    assert "71.4%, which is below the threshold of 100%" in one.stdout
