"""How workers are started, sized and tied to GPUs."""

import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.index import STAND_IN_TORCH
from torchmatrix._agent.scheduling import planning, resources
from torchmatrix._protocol import scrub

GIB = resources.GIB
# That plugin opens a socket, for which every worker would be kept.
TWO_WORKERS = ("--workers", "2", "--test-timeout", "30", "--", "-p", "no:rerunfailures")


def test_workers_and_their_replacements_stay_inside_the_callers_mask(desk, machine, tmp_path):
    machine.nvidia("9.0", "9.0", "9.0", "9.0")
    desk.write(
        "test_it.py",
        f"""
        import os, pytest, time, torch
        @pytest.mark.parametrize("n", range(12))
        def test_each(n, device):
            torch.ones(1, device=device)
            open("{tmp_path}/seen", "a").write(os.environ["CUDA_VISIBLE_DEVICES"] + " ")
            n % 4 == 0 and os.abort()
        @pytest.mark.torchmatrix(gpus=2, memory_gib=8)
        def test_both(): assert os.environ["CUDA_VISIBLE_DEVICES"] == "3,1"
        @pytest.mark.torchmatrix(gpus=3)
        def test_three(): assert False
        @pytest.mark.torchmatrix(memory_gib=80)
        def test_huge(): assert False
    """,
    )
    finished = desk("run", "cuda", env={"CUDA_VISIBLE_DEVICES": "3,1"})
    assert set((tmp_path / "seen").read_text().split()) == {"3", "1"}
    assert finished.column["counts"] == {"crashed": 3, "passed": 10, "skipped": 2}
    assert finished.cells()["test_three"]["message"] == "needs 3 GPUs, and this column has 2"


def test_the_tests_that_used_the_gpu_are_counted(gpu_desk):
    gpu_desk.write(
        "test_it.py", "import torch\ndef test_gpu(device): torch.ones(1, device=device)\ndef test_cpu(): torch.ones(1)"
    )
    finished = gpu_desk("run", "cuda")
    assert (finished.status, finished.column["used_device"]) == (0, {"tests": 1, "of": 2})
    assert "1 of 2" in finished.stdout
    idle = gpu_desk("run", "cuda", "--", "-k", "test_cpu")
    assert (idle.status, idle.column["status"]) == (3, "incomplete")
    assert "no test used the GPU" in idle.column["reason"]


@pytest.mark.parametrize(
    ("stack", "reason"), [("cuda", "sees no cuda device"), ("rocm", "needs a rocm one"), ("cpu@2.11.0", "not 2.11.0")]
)
def test_the_probe_refuses_the_wrong_environment(desk, machine, stack, reason):
    machine.nvidia("9.0").amd(90402)
    desk.write("test_it.py", "def test_a(): pass")
    finished = desk("run", stack)
    assert (finished.status, finished.outcomes()) == (3, {})
    assert reason in finished.column["reason"]


@pytest.mark.parametrize(
    ("conftest", "test", "preloaded"),
    [
        ("", "import torch\ndef test_a(): assert torch.SETTING_AT_IMPORT is None", True),
        ("import os; os.environ['UNRELATED'] = '1'", "import torch\ndef test_a(): pass", True),
        (
            "import os; os.environ['STAND_IN_SETTING'] = 'on'",
            "import torch\ndef test_a(): assert torch.SETTING_AT_IMPORT == 'on'",
            False,
        ),
        ("", "import sys\ndef test_a(): assert 'torch' not in sys.modules", False),
    ],
    ids=["plain", "unrelated-variable", "variable-before-import", "lazy-import"],
)
def test_preloading_steps_aside_where_it_would_change_something(desk, conftest, test, preloaded):
    desk.write("conftest.py", conftest)
    desk.write("test_it.py", test)
    finished = desk("run", "cpu")
    assert (finished.status, finished.outcomes()) == (0, {"test_a": "passed"})
    assert ("Each worker imports torch itself" not in (finished.out / "columns/cpu/run.log").read_text()) == preloaded


@pytest.mark.parametrize(("use", "submodules"), [("torch.compile", 3), ("torch.ones", 0)])
def test_the_compiler_is_preloaded_only_for_a_project_that_mentions_it(desk, tmp_path, use, submodules):
    torch = shutil.copytree(STAND_IN_TORCH, tmp_path / "site" / "torch")
    (torch / "_inductor").mkdir()
    for module in ("_dynamo.py", "_inductor/compile_fx.py"):
        (torch / module).touch()
    desk.write("library/model.py", f"# {use}")
    count = "sum(name.startswith('torch._') for name in sys.modules)"
    desk.write("test_it.py", f"import sys, torch\ndef test_a(): assert {count} == {submodules}")
    assert desk("run", "cpu", env={"PYTHONPATH": str(torch.parent)}).outcomes() == {"test_a": "passed"}


def test_the_compiler_is_hashed_once_for_all_workers_on_a_gpu(gpu_desk, tmp_path):
    torch = shutil.copytree(STAND_IN_TORCH, tmp_path / "site" / "torch")
    (torch / "_inductor").mkdir()
    (torch / "_dynamo.py").touch()
    (torch / "_inductor/compile_fx.py").write_text("from . import codecache")
    (torch / "_inductor/codecache.py").write_text("import functools, os\ntorch_key = functools.cache(os.getpid)")
    gpu_desk.write(
        "test_it.py",
        """
        import os, torch._inductor.codecache
        def test_a(device):
            torch.ones(1, device=device)
            assert torch._inductor.codecache.torch_key() != os.getpid()
    """,
    )
    assert gpu_desk("run", "cuda", env={"PYTHONPATH": str(torch.parent)}).outcomes() == {"test_a": "passed"}


def test_pytest_does_not_turn_on_torchs_compile_trace(desk):
    desk.write(
        "test_it.py",
        """
        import logging, torch
        trace, other, own = logging.getLogger("torch.__trace"), logging.getLogger("other"), logging.NullHandler()
        trace.propagate = other.propagate = False
        trace.addHandler(own)
        def test_a(caplog):
            assert trace.handlers == [own] and caplog.handler in other.handlers
    """,
    )
    assert desk("run", "cpu").outcomes() == {"test_a": "passed"}


def test_a_finished_worker_leaves_while_others_work_and_the_session_waits_for_each(desk, tmp_path):
    desk.write(
        "conftest.py",
        f"""
        import pathlib, time, weakref
        LEFT = pathlib.Path("{tmp_path}/left")
        def sign(letter):
            time.sleep(0.5 * (letter == "w"))
            with LEFT.open("a") as file: file.write(letter)
        def pytest_unconfigure(config):
            weakref.finalize(time, sign, "w") if hasattr(config, "workerinput") else sign("c")
    """,
    )
    desk.write(
        "test_it.py",
        """
        import time, torch, conftest
        def test_quick(): pass
        def test_waits():
            while not conftest.LEFT.exists(): time.sleep(0.05)
    """,
    )
    assert desk("run", "cpu", *TWO_WORKERS).status == 0
    assert (tmp_path / "left").read_text() == "wwc"


SHARED = {
    "child": "subprocess.Popen(['sleep', '600'])",
    "daemon": "os.system('sleep 600 &')",
    "socket": "socket.socket(socket.AF_UNIX)",
    "folder": "tempfile.TemporaryDirectory()",
    "exit-handler": "atexit.register(print)",
}


@pytest.mark.parametrize("resource", SHARED)
def test_a_finished_worker_stays_if_the_others_may_depend_on_it(desk, tmp_path, resource):
    desk.write(
        "test_it.py",
        f"""
        import atexit, os, pathlib, socket, subprocess, tempfile, time, torch
        PID = pathlib.Path("{tmp_path}/pid")
        def test_owner():
            torch.shared = {SHARED[resource]}
            PID.write_text(str(os.getpid()))
        def test_user():
            while not PID.exists(): time.sleep(0.05)
            time.sleep(1.5)
            os.kill(int(PID.read_text()), 0)
    """,
    )
    assert desk("run", "cpu", *TWO_WORKERS).outcomes() == {"test_owner": "passed", "test_user": "passed"}


@pytest.mark.parametrize("leftover", ["pass", "threading.Thread(target=time.sleep, args=[600]).start()"])
def test_a_plugin_keeps_its_verdict_its_exit_handler_and_its_unclosed_file(desk, tmp_path, leftover):
    desk.write(
        "conftest.py",
        f"""
        import atexit, threading, time
        def pytest_sessionfinish(session):
            if not hasattr(session.config, "workerinput"):
                session.exitstatus, report = 1, open("{tmp_path}/report", "w")
                threading.kept = report
                atexit.register(report.write, "written")
                {leftover}
    """,
    )
    desk.write("test_it.py", "import torch\ndef test_a(): pass")
    finished = desk("run", "cpu")
    assert (finished.status, finished.column["status"]) == (3, "incomplete")
    assert (tmp_path / "report").read_text() == "written"


@pytest.mark.parametrize(
    ("cores", "memory", "gpus", "workers"),
    [
        (16, 128, [], 16),
        (16, 8, [], 4),
        (16, 128, [8], 2),
        (16, 128, [8, 24], 4),
        (4, 128, [80], 4),
        (2, 1, [2], 1),
        (192, 2048, [], 32),
    ],
)
def test_workers_fit_cores_memory_and_gpus(cores, memory, gpus, workers):
    assert resources.worker_count(cores, memory * GIB, [size * GIB for size in gpus]) == workers


def test_rocm_workers_are_bound_through_the_mask_that_is_set():
    names = ["HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"]
    assert resources.bindings(2, 2, names, {"ROCR_VISIBLE_DEVICES": "4,5"}) == [{names[0]: "0"}, {names[0]: "1"}]
    assert resources.bindings(3, 2, names, {names[1]: "6,7"}) == [{names[1]: "6"}, {names[1]: "7"}, {names[1]: "6"}]


@given(st.lists(st.sampled_from(["a", "b", "a #2", "a #3"])))
def test_ids_become_unique(ids):
    unique = planning.unique_ids(ids)
    assert len(set(unique)) == len(ids)
    assert all(new.startswith(old) for old, new in zip(ids, unique, strict=True))


@given(st.dictionaries(st.text(max_size=4), st.floats(0, 100)), st.integers(1, 5), st.randoms())
def test_shards_partition_the_tests_evenly_in_any_order(durations, count, random):
    units = [[test] for test in durations]
    shards = [
        planning.shard(random.sample(units, len(units)), index, count, durations) for index in range(1, count + 1)
    ]
    assert sorted(test for shard in shards for test in shard) == sorted(durations)
    loads = [sum(durations[test] for test in shard) for shard in shards]
    assert max(loads) - min(loads) <= max(durations.values(), default=0) + 0.1


@given(st.text(st.characters(codec=None)), st.text(), st.integers(100, 300))
def test_scrubbed_text_is_encodable_and_free_of_secrets(before, after, limit):
    text = scrub.Scrubber(["hf_s3cr3t"]).text(f"{before}hf_s3cr3t{after}", limit)
    assert b"s3cr3t" not in text.encode()
    assert not set(text) & {"\x00", "\x1b", "\r", "\ufffe"}
