"""One fault costs one test. Each case runs real pytest, and checks the culprit, the innocent and what is left."""

import textwrap

import pytest

INNOCENT = {f"test_{side}[{number}]": "passed" for side in ("before", "after") for number in range(3)}
WORKER_ROW = "(worker outside any test)"
# The body of each culprit, its outcome, and a part of its message.
FAULTS = {
    "segfault": ("ctypes.string_at(0)", "crashed", "SIGSEGV"),
    "abort": ("os.abort()", "crashed", "SIGABRT"),
    "exit": ("os._exit(0)", "crashed", "exited with status 0"),
    "killed": ("os.kill(os.getpid(), signal.SIGKILL)", "crashed", "SIGKILL, most often for lack of memory"),
    "child_keeps_pipe": ("os.fork() == 0 and (os.setsid(), time.sleep(600)); os.abort()", "crashed", "SIGABRT"),
    "hang": ("time.sleep(600)", "timeout", "after 2 s"),
    "hang_with_gil": ("ctypes.PyDLL(None).sleep(600)", "timeout", "after 2 s"),
    "interrupt": ("raise KeyboardInterrupt", "error", "KeyboardInterrupt"),
    "sys_exit": ("sys.exit(0)", "failed", "SystemExit"),
    "surrogate": ("raise ValueError('bad \\udc80 \\x00 \\x1b[31mbytes')", "failed", "bad \\udc80 \\x00 bytes"),
    "teardown": ("request.addfinalizer(os.abort)", "crashed", "SIGABRT"),
}


def around(culprit):
    innocent = "@pytest.mark.parametrize('n', range(3))\ndef test_{}(n, device):\n    torch.ones(1, device=device)\n"
    imports = "import ctypes, os, re, signal, subprocess, sys, threading, time\nimport pytest, torch\n"
    return "\n".join([imports, innocent.format("before"), textwrap.dedent(culprit), innocent.format("after")])


def run(desk, *arguments, stack="cpu"):
    finished = desk("run", stack, *arguments)
    assert desk.processes() == []
    # Another round would make up for a controller that broke down, and hide it.
    assert not any("INTERNALERROR" in log.read_text() for log in finished.out.glob("columns/*/run.log")), finished
    return finished


@pytest.mark.parametrize("either_mode", ["1", "2"], ids=["one-process", "two-workers"], indirect=True)
def test_each_fault_costs_only_its_test(desk, either_mode):
    culprits = [f"def test_{name}(request):\n    print('said {name}')\n    {FAULTS[name][0]}\n" for name in FAULTS]
    desk.write("test_it.py", around("\n".join(culprits)))
    finished = run(desk, "--test-timeout", "2")
    assert finished.outcomes() == {**INNOCENT, **{f"test_{name}": FAULTS[name][1] for name in FAULTS}}, finished
    assert (finished.status, finished.column["status"]) == (1, "failed")
    for name, (_, outcome, message) in FAULTS.items():
        cell = finished.cells()[f"test_{name}"]
        assert message in cell["message"]
        assert name in ("interrupt", "teardown") or f"said {name}" in cell["output"]
        assert outcome != "timeout" or f"in test_{name}" in cell["details"]
    assert "in test_segfault" in finished.cells()["test_segfault"]["details"]


@pytest.mark.slow
def test_many_crashes_in_a_row(any_desk, either_mode):
    any_desk.write("test_it.py", around("@pytest.mark.parametrize('n', range(20))\ndef test_culprit(n): os.abort()"))
    finished = run(any_desk)
    assert finished.outcomes() == {**INNOCENT, **{f"test_culprit[{n}]": "crashed" for n in range(20)}}


def test_modules_that_cannot_be_imported_get_rows_of_their_own(desk, either_mode):
    desk.write("test_it.py", around(""))
    desk.write("test_crashes.py", "import os; os.abort()")
    desk.write("test_raises.py", "import absent_module")
    desk.write("test_exits.py", "raise SystemExit(0)")
    desk.write("test_skips.py", "import pytest; pytest.importorskip('absent_module')")
    desk.write("deep/conftest.py", "import os; os.abort()")
    desk.write("deep/test_below.py", "def test_below(): pass")
    finished = run(desk)
    rows = {"test_crashes.py": "crashed", "test_raises.py": "error", "test_exits.py": "error", "deep": "crashed"}
    assert finished.outcomes() == {**INNOCENT, **rows, "test_skips.py": "skipped"}
    assert "No module named 'absent_module'" in finished.cells()["test_raises.py"]["message"]
    assert (finished.status, finished.column["status"]) == (1, "failed")


@pytest.mark.slow
def test_a_module_that_hangs_on_import_gets_a_row_of_its_own(desk):
    desk.write("test_it.py", around(""))
    desk.write("test_hangs.py", "import time; time.sleep(600)")
    desk.write("torchmatrix.toml", "import-timeout = 5")
    assert run(desk).outcomes() == {**INNOCENT, "test_hangs.py": "timeout"}


def test_a_broken_module_named_by_id_does_not_stop_the_others(desk, either_mode):
    desk.write("test_good.py", "def test_a(): pass")
    desk.write("test_broken.py", "import absent_module")
    finished = run(desk, "--", "test_broken.py::test_b", "test_good.py::test_a")
    assert (finished.status, finished.outcomes()) == (1, {"test_broken.py": "error", "test_a": "passed"})


@pytest.mark.parametrize(
    ("conftest", "reason"),
    [
        ("import os; os.abort()", "SIGABRT"),
        ("import absent", "No module named 'absent'"),
        ("def pytest_sessionstart(): raise KeyError('no licence')", "pytest itself failed: KeyError: 'no licence'"),
        ("import pytest\ndef pytest_sessionstart(): pytest.exit('no data')", "no data"),
    ],
    ids=["crash", "import", "hook", "exit"],
)
def test_a_broken_top_conftest_makes_the_column_incomplete(desk, conftest, reason):
    desk.write("conftest.py", conftest)
    desk.write("test_it.py", around(""))
    finished = desk("run", "cpu")
    assert (finished.status, finished.column["status"]) == (3, "incomplete")
    assert reason in finished.column["reason"]


def test_a_crash_at_interpreter_exit_is_not_green(desk, either_mode):
    desk.write("test_it.py", around("def test_culprit():\n    import atexit; atexit.register(os.abort)\n"))
    finished = run(desk)
    assert (finished.status, finished.outcomes()) == (1, {**INNOCENT, "test_culprit": "passed", WORKER_ROW: "crashed"})


def test_leftover_children_and_threads_neither_hold_nor_outlive_the_run(desk, either_mode):
    litter = """
        def test_litter():
            import multiprocessing
            subprocess.Popen(["sleep", "600"], start_new_session=True)
            multiprocessing.Process(target=time.sleep, args=(600,)).start()
            torch.pool = multiprocessing.Pool(1)
            threading.Thread(target=time.sleep, args=(600,)).start()
    """
    desk.write("test_it.py", around(litter))
    finished = run(desk)
    assert (finished.status, finished.outcomes()) == (0, {**INNOCENT, "test_litter": "passed"})


def test_a_poisoned_context_is_not_blamed_on_the_next_test(gpu_desk, either_mode):
    culprits = """
        def test_found_by_probing(): torch.ones(1, device='cuda'); torch.state.poisoned = True; assert False
        def test_surfaces_late(): torch.ones(1, device='cuda'); torch.state.poisoned = True
        def test_found_by_its_text(): torch.ones = None; raise RuntimeError('CUDA error: device-side assert triggered')
    """
    gpu_desk.write("test_it.py", around(culprits))
    finished = run(gpu_desk, stack="cuda")
    failed = dict.fromkeys(["test_found_by_probing", "test_surfaces_late", "test_found_by_its_text"], "failed")
    assert (finished.status, finished.outcomes()) == (1, {**INNOCENT, **failed})


@pytest.mark.parametrize("pytest_args", [[], ["-n", "1"]], ids=["one-process", "one-worker"])
def test_a_lost_device_stops_the_run(gpu_desk, tmp_path, pytest_args):
    gpu_desk.write("torchmatrix.toml", f'env = {{ STAND_IN_GPUS = "1", STAND_IN_LOST = "{tmp_path}/lost" }}')
    gpu_desk.write("test_it.py", around("def test_culprit():\n    open(os.environ['STAND_IN_LOST'], 'w').close()\n"))
    finished = run(gpu_desk, "--", *pytest_args, stack="cuda")
    expected = {name: "missing" if "after" in name else "passed" for name in INNOCENT}
    assert finished.outcomes() == {**expected, "test_culprit": "failed"}
    assert (finished.status, finished.column["status"]) == (1, "incomplete")
    assert "the device is gone" in finished.column["reason"]


def test_huge_output_keeps_its_head_and_tail(desk, either_mode):
    culprit = """
        def test_culprit():
            print("first line")
            for _ in range(200):
                print(("x" * 1023 + "\\n") * 1024, end="")
            print("last line")
            raise ValueError("y" * 5_000_000)
    """
    desk.write("test_it.py", around(culprit))
    finished = run(desk)
    assert (finished.status, finished.outcomes()) == (1, {**INNOCENT, "test_culprit": "failed"})
    junit = (finished.out / "junit.xml").read_text()
    assert "first line" in junit
    assert "last line" in junit
    assert sum(path.stat().st_size for path in finished.out.rglob("*")) < 2_000_000


def test_ids_that_change_with_the_process(desk, either_mode):
    unstable = """
        def test_culprit(): os.abort()
        @pytest.mark.parametrize('pid', [os.getpid()])
        def test_unstable(pid): pass
    """
    desk.write("test_it.py", around(unstable))
    finished = run(desk)
    assert finished.outcomes().items() >= INNOCENT.items()
    if either_mode == 1:
        assert finished.column["counts"] == {"crashed": 1, "passed": 7}
    else:
        assert finished.column["status"] == "incomplete"
        assert "only in another: test_it.py::test_unstable[" in finished.column["reason"]


def test_the_hash_seed_is_fixed_and_recorded(desk):
    desk.write("test_it.py", "import os\ndef test_seed(): assert os.environ['PYTHONHASHSEED'] == '0'")
    usual, other = run(desk), run(desk, "--out", "other", "--hash-seed", "7")
    assert (usual.status, usual.column["facts"]["hash_seed"]) == (0, 0)
    assert (other.status, other.column["facts"]["hash_seed"]) == (1, 7)


def test_retries_use_a_fresh_process(desk, tmp_path, either_mode):
    tests = f"""
        def once(name):
            marker = "{tmp_path}/" + name
            first = not os.path.exists(marker)
            open(marker, "a").write(f"{{os.getpid()}} ")
            return first
        def test_fails_once(): assert not once("fails")
        def test_crashes_once(): once("crashes") and os.abort()
        def test_always_fails(): assert once("always") is None
    """
    desk.write("test_it.py", around(tests))
    finished = run(desk, "--retries", "2")
    retried = {"test_fails_once": "flaky", "test_crashes_once": "flaky", "test_always_fails": "failed"}
    assert (finished.status, finished.outcomes()) == (1, {**INNOCENT, **retried})
    attempts = {name: (tmp_path / name).read_text().split() for name in ("fails", "crashes", "always")}
    retries = [pid for pids in attempts.values() for pid in pids[1:]]
    assert len(retries) == len(set(retries) - {pids[0] for pids in attempts.values()}) == 4
    assert "passed only on a retry" in finished.text


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import pytest\ndef test_a(): pytest.skip('no')", "no test passed"),
        ("def helper(): pass", "no test was collected"),
    ],
    ids=["skipped", "empty"],
)
def test_a_column_that_tested_nothing_is_not_green(desk, source, reason):
    desk.write("test_it.py", source)
    finished = run(desk)
    assert (finished.status, finished.column["status"]) == (3, "incomplete")
    assert reason in finished.column["reason"]
    assert 'errors="1"' in (finished.out / "junit.xml").read_text()


def test_maxfail_counts_across_a_crash_and_leaves_the_rest_missing(desk):
    desk.write("test_it.py", around("def test_crashes(): os.abort()\ndef test_fails(): assert False\n"))
    finished = run(desk, "--", "--maxfail", "2")
    innocent = {name: "missing" if "after" in name else "passed" for name in INNOCENT}
    assert finished.outcomes() == {**innocent, "test_crashes": "crashed", "test_fails": "failed"}
    assert finished.status == 1
    assert "--maxfail=2" in finished.column["reason"]


def test_hooks_that_drop_or_swallow_tests_make_none_pass(desk, either_mode):
    hooks = """
        import pytest
        @pytest.hookimpl(trylast=True)
        def pytest_collection_modifyitems(items):
            items[:] = [item for item in items if "dropped" not in item.name]
        def pytest_runtest_protocol(item):
            return True if "swallowed" in item.name else None
    """
    desk.write("conftest.py", hooks)
    desk.write("test_it.py", "def test_a(): pass\ndef test_dropped(): pass\ndef test_swallowed(): pass")
    assert run(desk).outcomes() == {"test_a": "passed", "test_swallowed": "error"}


def test_a_killed_extension_build_leaves_no_lock(desk):
    """The tests take the lock as `torch.utils.cpp_extension` does."""
    tests = """
        import os, pathlib, time
        FOLDER = pathlib.Path(os.environ["TORCH_EXTENSIONS_DIR"], os.environ["LOGNAME"])
        def lock():
            FOLDER.mkdir(exist_ok=True)
            return os.open(FOLDER / "lock", os.O_CREAT | os.O_EXCL)
        def test_build_is_kept(): assert (FOLDER / "built.so").exists()
        def test_killed(): lock(); (FOLDER / "built.so").touch(); os.abort()
        def test_next(): lock()
    """
    desk.env["TORCHMATRIX_CACHE_DIR"] = str(desk.folder.parent / "cache")
    desk.write("test_it.py", tests)
    assert run(desk, "--", "-k", "not kept").outcomes() == {"test_killed": "crashed", "test_next": "passed"}
    assert run(desk, "--", "-k", "not killed").status == 0


@pytest.mark.slow
def test_a_slow_test_is_named_while_it_runs_and_workers_are_suggested(desk):
    desk.write(
        "test_it.py", "import pytest, time\n@pytest.mark.parametrize('n', 'abc')\ndef test_it(n): time.sleep(12)"
    )
    finished = run(desk)
    assert "test_it.py::test_it[a]" in finished.stderr
    assert "`--workers auto` would start" in finished.stdout
