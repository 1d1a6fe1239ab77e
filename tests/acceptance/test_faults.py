"""One fault costs one test. Each case runs real pytest, and checks the culprit, the innocent and what is left."""

import textwrap

import pytest

INNOCENT = {f"test_{side}[{number}]": "passed" for side in ("before", "after") for number in range(3)}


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


@pytest.mark.parametrize(
    ("body", "outcome", "message"),
    [
        ("ctypes.string_at(0)", "crashed", "SIGSEGV"),
        ("os.abort()", "crashed", "SIGABRT"),
        ("os._exit(0)", "crashed", "exited with status 0"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "crashed", "SIGKILL, most often for lack of memory"),
        ("os.fork() == 0 and (os.setsid(), time.sleep(600)); os.abort()", "crashed", "SIGABRT"),
        ("time.sleep(600)", "timeout", "after 3 s"),
        ("ctypes.PyDLL(None).sleep(600)", "timeout", "after 3 s"),
        ("raise KeyboardInterrupt", "error", "KeyboardInterrupt"),
        ("sys.exit(0)", "failed", "SystemExit"),
        ("raise ValueError('bad \\udc80 \\x00 \\x1b[31mbytes')", "failed", "bad \\udc80 \\x00 bytes"),
    ],
    ids=[
        "segfault",
        "abort",
        "exit",
        "killed",
        "child-keeps-pipe",
        "hang",
        "hang-with-gil",
        "interrupt",
        "sys-exit",
        "surrogate",
    ],
)
def test_a_fault_costs_only_its_test(desk, body, outcome, message):
    desk.write("test_it.py", around(f"def test_culprit():\n    print('last words')\n    {body}\n"))
    finished = run(desk, "--test-timeout", "3")
    assert finished.outcomes() == {**INNOCENT, "test_culprit": outcome}
    culprit = finished.cells()["test_culprit"]
    assert message in culprit["message"]
    assert (finished.status, finished.column["status"]) == (1, "failed")
    if outcome == "timeout":
        assert "in test_culprit" in culprit["details"]
    if outcome != "error":
        assert "last words" in (finished.out / "junit.xml").read_text()


def test_crashes_and_hangs_in_a_row(any_desk):
    any_desk.write(
        "test_it.py",
        around("""
        @pytest.mark.parametrize("n", range(14))
        def test_culprit(n):
            time.sleep(600) if n >= 12 else os.abort()
    """),
    )
    finished = run(any_desk, "--workers", "1", "--test-timeout", "2")
    assert finished.outcomes() == {
        **INNOCENT,
        **{f"test_culprit[{n}]": "crashed" if n < 12 else "timeout" for n in range(14)},
    }
    assert finished.status == 1


def test_a_crash_in_teardown_belongs_to_its_test(desk):
    desk.write(
        "test_it.py",
        around("""
        @pytest.fixture
        def bomb():
            yield
            os.abort()
        def test_culprit(bomb): pass
    """),
    )
    finished = run(desk)
    assert (finished.status, finished.outcomes()) == (1, {**INNOCENT, "test_culprit": "crashed"})


def test_modules_that_cannot_be_imported_get_rows_of_their_own(desk):
    desk.write("test_it.py", around(""))
    desk.write("test_crashes.py", "import os; os.abort()")
    desk.write("test_hangs.py", "import time; time.sleep(600)")
    desk.write("test_raises.py", "import absent_module")
    desk.write("test_exits.py", "raise SystemExit(0)")
    desk.write("test_skips.py", "import pytest; pytest.importorskip('absent_module')")
    desk.write("deep/conftest.py", "import os; os.abort()")
    desk.write("deep/test_below.py", "def test_below(): pass")
    desk.write("torchmatrix.toml", "import-timeout = 6")
    finished = run(desk)
    rows = {
        "test_crashes.py": "crashed",
        "test_hangs.py": "timeout",
        "test_raises.py": "error",
        "test_exits.py": "error",
    }
    assert finished.outcomes() == {**INNOCENT, **rows, "test_skips.py": "skipped", "deep": "crashed"}
    assert "No module named 'absent_module'" in finished.cells()["test_raises.py"]["message"]
    assert finished.status == 1


def test_a_broken_module_named_by_id_does_not_stop_the_others(desk):
    desk.write("test_good.py", "def test_a(): pass")
    desk.write("test_broken.py", "import absent_module")
    finished = run(desk, "--", "test_broken.py::test_b", "test_good.py::test_a")
    assert (finished.status, finished.outcomes()) == (1, {"test_broken.py": "error", "test_a": "passed"})


@pytest.mark.parametrize(
    ("conftest", "reason"), [("import os; os.abort()", "SIGABRT"), ("import absent", "No module named 'absent'")]
)
def test_a_broken_top_conftest_makes_the_column_incomplete(desk, conftest, reason):
    desk.write("conftest.py", conftest)
    desk.write("test_it.py", around(""))
    finished = run(desk)
    assert (finished.status, finished.column["status"]) == (3, "incomplete")
    assert reason in finished.column["reason"]


def test_a_crash_at_interpreter_exit_is_not_green(desk):
    desk.write("test_it.py", around("def test_culprit():\n    import atexit; atexit.register(os.abort)\n"))
    finished = run(desk)
    assert finished.outcomes() == {**INNOCENT, "test_culprit": "passed", "(worker outside any test)": "crashed"}
    assert finished.status == 1


def test_a_worker_that_is_done_may_wait_long_for_the_others(desk):
    desk.write("torchmatrix.toml", "import-timeout = 5")
    desk.write("test_it.py", "import time, torch\ndef test_quick(): pass\ndef test_slow(): time.sleep(8)")
    finished = run(desk)
    assert (finished.status, finished.outcomes()) == (0, {"test_quick": "passed", "test_slow": "passed"})


def test_leftover_children_and_threads_neither_hold_nor_outlive_the_run(desk):
    desk.write(
        "test_it.py",
        around("""
        def test_litter():
            import multiprocessing
            subprocess.Popen(["sleep", "600"], start_new_session=True)
            multiprocessing.Process(target=time.sleep, args=(600,)).start()
            threading.Thread(target=time.sleep, args=(600,)).start()
    """),
    )
    finished = run(desk)
    assert (finished.status, finished.outcomes()) == (0, {**INNOCENT, "test_litter": "passed"})


@pytest.mark.parametrize(
    "body",
    [
        "torch.state.poisoned = True; assert False",
        "torch.ones(1, device='cuda'); torch.state.poisoned = True",
        "torch.ones = None; raise RuntimeError('CUDA error: device-side assert triggered')",
    ],
    ids=["found-by-probing", "surfaces-late", "found-by-its-text"],
)
def test_a_poisoned_context_is_not_blamed_on_the_next_test(gpu_desk, body):
    gpu_desk.write("test_it.py", around(f"def test_culprit():\n    {body}\n"))
    finished = run(gpu_desk, "--workers", "1", stack="cuda")
    assert (finished.status, finished.outcomes()) == (1, {**INNOCENT, "test_culprit": "failed"})


def test_a_lost_device_stops_the_run(gpu_desk, tmp_path):
    gpu_desk.write("torchmatrix.toml", f'env = {{ STAND_IN_GPUS = "1", STAND_IN_LOST = "{tmp_path}/lost" }}')
    gpu_desk.write("test_it.py", around("def test_culprit():\n    open(os.environ['STAND_IN_LOST'], 'w').close()\n"))
    finished = run(gpu_desk, "--workers", "1", stack="cuda")
    expected = {name: "missing" if "after" in name else "passed" for name in INNOCENT}
    assert finished.outcomes() == {**expected, "test_culprit": "failed"}
    assert (finished.status, finished.column["status"]) == (1, "incomplete")
    assert "the device is gone" in finished.column["reason"]


def test_huge_output_keeps_its_head_and_tail(desk):
    desk.write(
        "test_it.py",
        around("""
        def test_culprit():
            print("first line")
            for _ in range(200):
                print(("x" * 1023 + "\\n") * 1024, end="")
            print("last line")
            raise ValueError("y" * 5_000_000)
    """),
    )
    finished = run(desk)
    assert (finished.status, finished.outcomes()) == (1, {**INNOCENT, "test_culprit": "failed"})
    junit = (finished.out / "junit.xml").read_text()
    assert "first line" in junit
    assert "last line" in junit
    assert sum(path.stat().st_size for path in finished.out.rglob("*")) < 2_000_000


def test_a_warning_with_a_surrogate_harms_nothing(desk):
    desk.write("test_it.py", around("def test_warns():\n    import warnings; warnings.warn('odd \\udc80')\n"))
    finished = run(desk)
    assert (finished.status, finished.outcomes()) == (0, {**INNOCENT, "test_warns": "passed"})


def test_ids_that_differ_between_workers_are_shown(desk):
    desk.write("test_it.py", around("@pytest.mark.parametrize('pid', [os.getpid()])\ndef test_unstable(pid): pass\n"))
    finished = run(desk)
    assert finished.outcomes().items() >= INNOCENT.items()
    assert (finished.status, finished.column["status"]) == (3, "incomplete")
    assert all(
        f"only in {side}: test_it.py::test_unstable[" in finished.column["reason"] for side in ("one", "another")
    )


def test_the_hash_seed_is_fixed_and_recorded(desk):
    desk.write("test_it.py", "import pytest\n@pytest.mark.parametrize('n', [hash('torch')])\ndef test_hash(n): pass")
    first, again, other = (
        run(desk, "--out", out, *flags) for out, flags in (("a", []), ("b", []), ("c", ["--hash-seed", "7"]))
    )
    assert first.outcomes() == again.outcomes() != other.outcomes()
    assert (first.status, first.column["facts"]["hash_seed"], other.column["facts"]["hash_seed"]) == (0, 0, 7)


def test_retries_use_a_fresh_worker(desk, tmp_path):
    desk.write(
        "test_it.py",
        around(f"""
        def once(name):
            marker = "{tmp_path}/" + name
            first = not os.path.exists(marker)
            open(marker, "a").write(f"{{os.getpid()}} ")
            return first
        def test_fails_once(): assert not once("fails")
        def test_crashes_once(): once("crashes") and os.abort()
        def test_always_fails(): assert once("always") is None
    """),
    )
    finished = run(desk, "--retries", "2")
    assert finished.outcomes() == {
        **INNOCENT,
        "test_fails_once": "flaky",
        "test_crashes_once": "flaky",
        "test_always_fails": "failed",
    }
    attempts = {name: (tmp_path / name).read_text().split() for name in ("fails", "crashes", "always")}
    retries = [pid for pids in attempts.values() for pid in pids[1:]]
    assert len(retries) == len(set(retries) - {pids[0] for pids in attempts.values()}) == 4
    assert finished.status == 1
    assert "passed only on a retry" in finished.text


def test_a_failed_subtest_fails_its_row(desk):
    desk.write(
        "test_it.py",
        """
        import unittest
        class TestOld(unittest.TestCase):
            def test_unittest(self):
                for n in range(3):
                    with self.subTest(n=n):
                        self.assertNotEqual(n, 1)
        def test_fixture(subtests):
            for n in range(3):
                with subtests.test(n=n):
                    assert n != 1
        def test_fine(subtests):
            with subtests.test(): pass
    """,
    )
    finished = run(desk)
    assert (finished.status, finished.outcomes()) == (
        1,
        {"test_unittest": "failed", "test_fixture": "failed", "test_fine": "passed"},
    )


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("import pytest\ndef test_a(): pytest.skip('no')", "no test passed"),
        ("def helper(): pass", "no test was collected"),
    ],
)
def test_a_column_that_tested_nothing_is_not_green(desk, source, reason):
    desk.write("test_it.py", source)
    finished = run(desk)
    assert (finished.status, finished.column["status"]) == (3, "incomplete")
    assert reason in finished.column["reason"]
    assert 'errors="1"' in (finished.out / "junit.xml").read_text()


def test_stopping_early_leaves_the_rest_missing(desk):
    desk.write("test_it.py", around("def test_culprit(): assert False\n"))
    finished = run(desk, "--workers", "1", "--", "-x")
    assert finished.outcomes() == {
        **{name: "missing" if "after" in name else "passed" for name in INNOCENT},
        "test_culprit": "failed",
    }
    assert finished.status == 1
    assert "--maxfail" in finished.column["reason"]


def test_the_plan_follows_every_collection_hook(desk):
    desk.write(
        "conftest.py",
        """
        import pytest
        @pytest.hookimpl(trylast=True)
        def pytest_collection_modifyitems(items):
            items[:] = [item for item in items if "after" not in item.name]
    """,
    )
    desk.write("test_it.py", around(""))
    finished = run(desk)
    assert (finished.status, set(finished.outcomes())) == (0, {name for name in INNOCENT if "before" in name})


def test_a_hook_that_swallows_a_test_does_not_make_it_pass(desk):
    desk.write(
        "conftest.py", "def pytest_runtest_protocol(item):\n    return True if 'swallowed' in item.name else None"
    )
    desk.write("test_it.py", "def test_a(): pass\ndef test_swallowed(): pass")
    assert run(desk).outcomes() == {"test_a": "passed", "test_swallowed": "error"}


def test_rerunfailures_gets_to_repeat_a_test_that_crashed(desk, tmp_path):
    once = f"os.path.exists('{tmp_path}/tried') or (open('{tmp_path}/tried', 'w'), os.abort())"
    desk.write("test_it.py", around(f"def test_once(): {once}\ndef test_always(): os.abort()"))
    finished = run(desk, "--", "--reruns", "1")
    assert finished.outcomes() == {**INNOCENT, "test_once": "flaky", "test_always": "crashed"}
    assert finished.column["status"] == "failed"
