"""What pytest says of a whole session is kept, also where one of our rows or retries could hide it."""

import pytest

SESSION_ROW = "(pytest session)"
LIBRARY = "def used():\n    return 1\n\ndef also_used():\n    return 2\n"


@pytest.fixture
def fails_once(tmp_path):
    """A statement for a test."""
    flag = tmp_path / "has-failed"
    return f"import os; os.path.exists('{flag}') or (open('{flag}', 'w').close(), 1 / 0)"


def test_a_retry_does_not_clear_a_hooks_verdict(desk, either_mode, fails_once):
    desk.write(
        "conftest.py",
        """
        import pytest
        leaks = []
        def pytest_sessionfinish(session):
            if leaks: session.exitstatus = pytest.ExitCode.TESTS_FAILED
    """,
    )
    desk.write("test_it.py", f"import conftest\ndef test_a(): conftest.leaks.append(1)\ndef test_b(): {fails_once}")
    finished = desk("run", "cpu", "--retries", "1")
    assert (finished.status, finished.outcomes()) == (1, {"test_a": "passed", "test_b": "flaky", SESSION_ROW: "failed"})


@pytest.mark.parametrize(
    ("retries", "after_the_failure", "status"), [(1, "lib.also_used()", 0), (1, "", 1), (0, "", 1)]
)
def test_the_coverage_threshold_outlasts_a_failed_test(desk, fails_once, retries, after_the_failure, status):
    desk.write("lib.py", LIBRARY)
    desk.write("test_it.py", f"import lib\ndef test_a(): lib.used()\ndef test_b(): {fails_once}; {after_the_failure}")
    finished = desk("run", "cpu", "--retries", str(retries), "--", "--cov=lib", "--cov-fail-under=100")
    assert (finished.status, SESSION_ROW in finished.outcomes()) == (status, status == 1)


def test_stepwise_stops_like_x_and_is_retried(desk, fails_once):
    desk.write("test_it.py", f"def test_a(): {fails_once}\ndef test_b(): pass")
    finished = desk("run", "cpu", "--retries", "1", "--", "--sw")
    assert (finished.status, finished.outcomes()) == (0, {"test_a": "flaky", "test_b": "passed"})


def test_a_skipped_doctest_module_does_not_hide_its_import_error(desk):
    desk.write("test_a.py", 'def test_a():\n    """\n    >>> 1 + 1\n    3\n    """')
    desk.write("test_b.py", "import absent")
    finished = desk("run", "cpu", "--", "--doctest-modules", "--doctest-ignore-import-errors")
    assert finished.outcomes() == {"test_a.test_a": "failed", "test_a": "passed", "test_b.py": "error"}
    assert finished.cells()["test_a.test_a"]["message"].split() == ["Expected:", "3", "Got:", "2"]


def test_files_outside_the_rootdir_are_told_apart(desk):
    desk.write("ci/pytest.ini", "[pytest]")
    desk.write("test_a.py", "import pytest\npytest.importorskip('absent')")
    desk.write("test_b.py", "import absent")
    desk.write("test_c.py", "import os\ndef test_crash(): os.abort()\ndef test_after(): pass")
    finished = desk("run", "cpu", "--", "-c", "ci/pytest.ini", "test_a.py", "test_b.py", "test_c.py")
    assert finished.column["counts"] == {"skipped": 1, "error": 1, "crashed": 1, "passed": 1}


@pytest.mark.slow
def test_a_hook_that_runs_a_crashing_test_each_time_ends_the_run(desk):
    desk.write(
        "conftest.py",
        """
        def pytest_collection_finish(session): session.config.saved = list(session.items)
        def pytest_runtestloop(session):
            for item in session.config.saved: item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
            return True
    """,
    )
    desk.write("test_it.py", "import os\ndef test_a(): os.abort()\ndef test_b(): pass")
    finished = desk("run", "cpu")
    assert (finished.status, finished.outcomes()) == (1, {"test_a": "crashed", "test_b": "missing"})
    assert "is run again and again" in finished.column["reason"]
