"""Common pytest plugins work in one process and with workers. Each run loads only the plugins that it names."""

import os
import subprocess
import sys

import junitparser
import pytest
from uv import find_uv_bin

pytestmark = [pytest.mark.network, pytest.mark.usefixtures("either_mode")]
# Kept out of the tests' own environment, where they would shuffle and slow every other run.
PLUGINS = ("dependency", "order", "randomly", "asyncio", "benchmark", "forked")
LIBRARY = "def used():\n    return 1\n\ndef also_used():\n    return 2\n"


@pytest.fixture(scope="session")
def plugins_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    command = [find_uv_bin(), "pip", "install", "--quiet", "--python", sys.executable, "--target", folder]
    # pytest-forked does not work with pytest 9.2.
    packages = ["pytest<9.1", *(f"pytest-{name}" for name in PLUGINS)]
    subprocess.run([*command, *packages], check=True, env={**os.environ, "UV_SYSTEM_CERTS": "1"})
    return folder


@pytest.fixture(autouse=True)
def _with_plugins(desk, plugins_folder):
    desk.env["PYTHONPATH"] += f"{os.pathsep}{plugins_folder}"


def run_with(desk, plugins, *pytest_args):
    names = [f"-p{name}" for name in ("xdist", *plugins)]
    desk.write("torchmatrix.toml", 'env = { PYTEST_DISABLE_PLUGIN_AUTOLOAD = "1" }')
    return desk("run", "cpu", "--", *names, *pytest_args)


@pytest.mark.slow
def test_coverage_adds_up_over_sessions_and_a_missed_threshold_is_a_failure(desk):
    desk.write("lib.py", LIBRARY)
    desk.write("pytest.ini", "[pytest]\naddopts = --cov=lib --cov-fail-under=100")
    desk.write(
        "test_it.py",
        """
        import lib, pytest
        def test_a(): lib.used()
        @pytest.mark.torchmatrix(alone=True)
        def test_b(): lib.also_used()
    """,
    )
    assert run_with(desk, ["pytest_cov"]).status == 0
    missed = run_with(desk, ["pytest_cov"], "-k", "test_a")
    assert (missed.status, missed.outcomes()) == (1, {"test_a": "passed", "(pytest session)": "failed"})
    assert "Required test coverage of 100% not reached" in missed.stdout


def test_dependency_and_order_keep_their_tests_together(desk):
    desk.write(
        "test_depends.py",
        """
        import pytest
        @pytest.mark.dependency()
        def test_build(): pass
        @pytest.mark.parametrize("n", range(4))
        def test_between(n): pass
        @pytest.mark.dependency(depends=["test_build"])
        def test_use(): assert False
    """,
    )
    desk.write("steps.py", "done = []")
    desk.write("test_a.py", "import pytest, steps\n@pytest.mark.order(2)\ndef test_second(): assert steps.done")
    desk.write("test_b.py", "import pytest, steps\n@pytest.mark.order(1)\ndef test_first(): steps.done.append(1)")
    finished = run_with(desk, ["pytest_dependency", "pytest_order.plugin"])
    assert (finished.outcomes()["test_use"], finished.column["counts"]) == ("failed", {"failed": 1, "passed": 7})


@pytest.mark.slow
def test_randomly_keeps_its_seed_after_a_crash(desk):
    desk.write(
        "test_it.py",
        """
        import os, random, pytest
        @pytest.mark.parametrize("n", [random.random() for _ in range(6)])
        def test_it(n): pass
        @pytest.mark.parametrize("n", range(2))
        def test_crashes(n): os.abort()
    """,
    )
    finished = run_with(desk, ["randomly"])
    assert (finished.column["status"], finished.column["counts"]) == ("failed", {"crashed": 2, "passed": 6}), finished


def test_rerunfailures_timeout_asyncio_benchmark_forked_and_hypothesis(desk):
    desk.write(
        "test_it.py",
        """
        import asyncio, os, time, hypothesis, hypothesis.strategies, pytest
        tries = []
        @pytest.mark.flaky(reruns=1)
        def test_rerun(): tries.append(1); assert len(tries) == 2
        @pytest.mark.flaky(reruns=1)
        def test_rerun_in_vain(): assert False
        @pytest.mark.timeout(0.5)
        def test_signal(): time.sleep(60)
        @pytest.mark.asyncio
        async def test_async(): await asyncio.sleep(0)
        @pytest.mark.asyncio
        async def test_async_fails(): assert False
        def test_benchmark(benchmark): benchmark.pedantic(sum, ([1],), rounds=2)
        @hypothesis.given(hypothesis.strategies.booleans())
        def test_falsified(value): assert value
        @pytest.mark.forked
        def test_forked(): pass
        @pytest.mark.forked
        def test_forked_crashes(): os.abort()
        @pytest.mark.timeout(1, method="thread")
        def test_thread(): time.sleep(60)
    """,
    )
    plugins = ["pytest_rerunfailures", "pytest_timeout", "pytest_asyncio.plugin", "pytest_benchmark.plugin"]
    finished = run_with(desk, [*plugins, "pytest_forked", "_hypothesis_pytestplugin"])
    assert finished.outcomes() == {
        "test_rerun": "flaky",
        "test_rerun_in_vain": "failed",
        "test_signal": "timeout",
        "test_async": "passed",
        "test_async_fails": "failed",
        "test_benchmark": "passed",
        "test_falsified": "failed",
        "test_forked": "passed",
        "test_forked_crashes": "failed",
        "test_thread": "timeout",
    }, finished


@pytest.mark.slow
def test_the_projects_own_junit_file_comes_back_whole_after_crashes(desk):
    desk.write(
        "test_it.py",
        """
        import os, pytest
        def test_passes(): pass
        def test_crashes(): os.abort()
        def test_skips(): pytest.skip("no")
        @pytest.mark.torchmatrix(alone=True)
        def test_crashes_last(): os.abort()
    """,
    )
    finished = run_with(desk, [], "--junitxml=reports/own.xml")
    (suite,) = junitparser.JUnitXml.fromfile(str(finished.out / "columns/cpu/artifacts/reports/own.xml"))
    assert (suite.tests, suite.failures, suite.skipped) == (4, 2, 1)
    assert sorted(case.name for case in suite) == sorted(finished.outcomes())
    assert "artifacts/reports/own.xml" in finished.stdout
