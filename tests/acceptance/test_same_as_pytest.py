"""A project gets the answer that plain pytest gives it."""

import shutil

import pytest

from support.index import STAND_IN_TORCH

SESSION_ROW = "(pytest session)"


@pytest.fixture
def torch_with_compiler(tmp_path):
    """Variables for a stand-in torch that has the modules which are preloaded."""
    torch = shutil.copytree(STAND_IN_TORCH, tmp_path / "site" / "torch")
    (torch / "_inductor").mkdir()
    (torch / "_dynamo.py").touch()
    (torch / "_inductor/compile_fx.py").touch()
    return {"PYTHONPATH": str(torch.parent)}


def test_by_default_it_is_one_process_in_order_with_hooks_once_and_every_gpu(desk, machine, tmp_path):
    machine.nvidia("9.0", "9.0")
    desk.write("torchmatrix.toml", 'env = { STAND_IN_GPUS = "2" }')
    desk.write(
        "conftest.py",
        f"""
        import os, pytest
        def sign(word):
            with open("{tmp_path}/calls", "a") as file: file.write(word + " ")
        def pytest_sessionstart(): sign("start")
        def pytest_sessionfinish(): sign("finish")
        def pytest_collection_modifyitems(items): items.reverse()
        @pytest.fixture(scope="session", autouse=True)
        def home():
            os.mkdir("home")
            os.environ["TORCH_HOME"] = "home"
            sign("fixture")
    """,
    )
    desk.write(
        "test_it.py",
        """
        import os, pytest, torch
        state = {}
        def test_last(): assert state == {"first": 1, "marked": 1}
        @pytest.mark.torchmatrix(gpus=2)
        def test_marked(): state["marked"] = state["first"]
        def test_first(device):
            torch.ones(1, device=device)
            state["first"] = 1
            assert torch.cuda.device_count() == 2
            assert not {"PYTEST_XDIST_WORKER", "MASTER_PORT", "OMP_NUM_THREADS"} & set(os.environ)
    """,
    )
    finished = desk("run", "cuda")
    assert (finished.status, finished.column["counts"], finished.column["facts"]["workers"]) == (0, {"passed": 3}, 1)
    assert (tmp_path / "calls").read_text() == "start fixture finish "


def test_nothing_is_imported_early(desk, torch_with_compiler, either_mode):
    desk.write("lib.py", "import torch\n# torch.optim, torch.compile\ndef attend(): return torch._inductor.compile_fx")
    desk.write(
        "test_it.py",
        """
        import sys
        was_imported = "torch" in sys.modules
        import lib
        def test_light(): assert not was_imported and "torch._dynamo" not in sys.modules
        def test_forgot_an_import(): lib.attend()
    """,
    )
    finished = desk("run", "cpu", env=torch_with_compiler)
    assert finished.outcomes() == {"test_light": "passed", "test_forgot_an_import": "failed"}


def test_the_harness_leaves_no_trace_that_breaks_a_test(desk, either_mode):
    desk.write(
        "tests/test_it.py",
        """
        import pathlib, sys, unittest, unittest.mock, warnings, pytest
        class OwnWarning(UserWarning): pass
        class Version(str): pass
        def test_warns(): warnings.warn(OwnWarning("odd \\udc80"))
        def test_properties(record_property):
            record_property("path", pathlib.Path("a"))
            record_property("version", Version("2"))
            record_property("shape", {object(): (Version("1"),)})
        def test_mocks_open(monkeypatch):
            monkeypatch.setattr(pathlib.Path, "open", unittest.mock.mock_open())
            monkeypatch.setattr("builtins.open", unittest.mock.mock_open())
            print("x" * 2_000_000)
        def test_mocks_the_clock(monkeypatch):
            for name in ("time", "monotonic", "perf_counter"): monkeypatch.setattr("time." + name, lambda: 0)
        def test_short_temporary_path():
            import tempfile
            assert len(tempfile.gettempdir()) <= len("/tmp/123456")
        def test_subtests(subtests):
            with subtests.test(): pass
        class TestOld(unittest.TestCase):
            def test_fails_in_a_subtest(self):
                for n in range(3):
                    with self.subTest(n=n): self.assertNotEqual(n, 1)
    """,
    )
    desk.write("pytest.ini", "[pytest]\naddopts = --import-mode=importlib --strict-markers")
    finished = desk("run", "cpu", env={"TMPDIR": "/tmp"})
    assert finished.column["counts"] == {"failed": 1, "passed": 6}, finished
    assert (finished.outcomes()["test_fails_in_a_subtest"], finished.column["status"]) == ("failed", "failed")


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (
            {
                "conftest.py": """
                    import sys
                    leaks = []
                    def pytest_sessionfinish(session):
                        if leaks:
                            print("ERROR: leaked a handle", file=sys.stderr)
                            session.exitstatus = 1
                """,
                "test_it.py": "import conftest\ndef test_a(): conftest.leaks.append(1)",
            },
            "leaked a handle",
        ),
        (
            {
                "pytest.ini": "[pytest]\nfilterwarnings = error",
                "test_it.py": "import gc\ndef test_a(): gc.disable(); cycle = [open(__file__)]; cycle.append(cycle)",
            },
            "ResourceWarning",
        ),
    ],
    ids=["hook", "unclosed-file"],
)
def test_a_session_that_fails_with_no_failed_test_is_red(desk, either_mode, files, words):
    for name, text in files.items():
        desk.write(name, text)
    finished = desk("run", "cpu")
    assert (finished.status, finished.outcomes()) == (1, {"test_a": "passed", SESSION_ROW: "failed"})
    assert words in finished.cells()[SESSION_ROW]["message"]


def test_pytest_exit_with_status_0_fails_no_test(desk):
    desk.write("test_it.py", "import pytest\ndef test_a(): pass\ndef test_b(): pytest.exit('enough', returncode=0)")
    finished = desk("run", "cpu")
    assert (finished.status, finished.outcomes()) == (3, {"test_a": "passed", "test_b": "missing"})
    assert "pytest.exit: enough" in finished.column["reason"]


def test_a_plugin_that_stops_the_session_is_obeyed(desk):
    desk.write("conftest.py", "def pytest_runtest_teardown(item): item.session.shouldstop = 'out of budget'")
    desk.write("test_it.py", "def test_a(): pass\ndef test_b(): pass")
    finished = desk("run", "cpu")
    assert (finished.status, finished.outcomes()) == (3, {"test_a": "passed", "test_b": "missing"})
    assert "out of budget" in finished.column["reason"]


def test_a_project_without_xdist_runs_in_one_process(desk, either_mode):
    desk.write("pytest.ini", "[pytest]\naddopts = -p no:xdist")
    desk.write("test_it.py", "def test_a(): pass")
    finished = desk("run", "cpu")
    assert (finished.status, finished.column["facts"]["workers"]) == (0, 1)
    assert ("pytest-xdist is absent or switched off" in finished.stdout) == (either_mode == 2)


def test_the_projects_options_and_fixtures_are_kept(desk, either_mode):
    desk.write(
        "pytest.ini", "[pytest]\naddopts = -m 'not slow' --strict-markers\nmarkers = slow\npython_files = *_tests.py"
    )
    desk.write(
        "conftest.py",
        """
        import pytest
        def pytest_addoption(parser): parser.addoption("--device")
        @pytest.fixture
        def device(request): return request.config.getoption("device")
    """,
    )
    desk.write(
        "it_tests.py",
        """
        import pytest
        def test_device(device): assert device == "theirs"
        @pytest.mark.slow
        def test_slow(): assert False
    """,
    )
    finished = desk("run", "cpu", "--", "--device", "theirs")
    assert (finished.status, finished.outcomes()) == (0, {"test_device": "passed"})


def test_a_monorepos_config_above_the_project_holds(desk, either_mode):
    desk.write("pytest.ini", "[pytest]\nfilterwarnings = error")
    desk.write("conftest.py", "import pytest\n@pytest.fixture\ndef shared(): return 1")
    desk.write("pkg/tests/test_it.py", "import warnings\ndef test_a(shared): pass\ndef test_b(): warnings.warn('old')")
    finished = desk("run", "cpu", "--project", "pkg", "--out", "results")
    assert finished.outcomes() == {"test_a": "passed", "test_b": "failed"}
    assert finished.report["tests"][0]["id"] == "pkg/tests/test_it.py::test_b"


def test_a_test_may_do_as_it_likes_with_its_process(desk):
    desk.write(
        "test_it.py",
        """
        import argparse, os, sys
        def test_no_argument_of_ours(): argparse.ArgumentParser().parse_args()
        def test_process_group(): os.setpgrp()
        def test_child_exits_through_pytest():
            if os.fork() == 0: sys.exit(0)
            os.wait()
    """,
    )
    desk.write(
        "test_lasting_mocks.py",
        """
        import _pytest.timing, unittest.mock, pytest
        @pytest.fixture(scope="module", autouse=True)
        def mocks():  # freezegun moves pytest's clock like this
            with unittest.mock.patch("json.dumps", return_value="{}"):
                with unittest.mock.patch.object(_pytest.timing, "perf_counter", lambda: 1.7e9): yield
        def test_first(): pass
        def test_second(): pass
    """,
    )
    finished = desk("run", "cpu")
    assert (finished.status, finished.column["counts"]) == (0, {"passed": 5}), finished
