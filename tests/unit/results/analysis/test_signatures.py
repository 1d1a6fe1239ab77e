import textwrap

import pytest

from support.findings import audited, launch
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.kernels import Kernel
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._results.analysis.signatures import diagnose

SITE = "/opt/venv/lib/python3.11/site-packages"
NOT_CLOSE = "AssertionError: Tensor-likes are not close!\n\nMismatched elements: 3 / 8"
ASSERT_CLOSE = f"{SITE}/torch/testing/_comparison.py:1600"


def raised(message, *frames):
    details = "".join(f"    call()\n\n{frame}: \n_ _ _\n" for frame in frames)
    return Result(Outcome.FAILED, message=message, details=details)


def rank_traceback(error, line=9):
    return (
        "Traceback (most recent call last):\n"
        f'  File "{SITE}/torch/multiprocessing/spawn.py", line 87, in _wrap\n    fn(i, *args)\n'
        f'  File "/job/project/train.py", line {line}, in worker\n    step()\n    ^^^^^^\n{error}\n'
    )


def in_a_rank(error, rank=0, test_line=20):
    message = (
        f"torch.multiprocessing.spawn.ProcessRaisedException: \n\n"
        f"-- Process {rank} terminated with the following error:\n{rank_traceback(error)}"
    )
    marked = textwrap.indent(message, "E       ")
    details = f"t.py:{test_line}: \n{marked}\n{SITE}/torch/multiprocessing/spawn.py:211: ProcessRaisedException"
    return Result(Outcome.FAILED, message=message, details=details)


def dumped(function):
    frames = f'  File "{SITE}/torch/_ops.py", line 8 in __call__\n  File "/job/t.py", line 4 in {function}\n'
    return Result(
        Outcome.CRASHED, message="Crash: SIGSEGV", details=f"Current thread (most recent call first):\n{frames}"
    )


def refused(name, source, problem):
    return Result(Outcome.FAILED, message=problem, kernels=(Kernel(name, source, problem=problem),))


ONE_CAUSE = {
    "cases of one comparison": [raised(NOT_CLOSE, "t.py:5", ASSERT_CLOSE), raised(NOT_CLOSE, "/job/t.py:5")],
    "one line of the library": [raised("ValueError: no", f"t.py:{line}", "lib.py:3") for line in (5, 9)],
    "one error of the compiler": [
        raised("InductorError: no", f"t.py:{line}", f"{SITE}/torch/_inductor/ir.py:{line}") for line in (5, 9)
    ],
    "a missing module": [raised("ModuleNotFoundError: No module named 'x'", f"{name}.py:1") for name in "ab"],
    "any rank, from any test": [in_a_rank("KeyError: 'w'"), in_a_rank("KeyError: 'w'", rank=1, test_line=30)],
    "out of memory, however it comes": [
        raised("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2 GiB", "a.py:1"),
        raised("RuntimeError: CUDA error: out of memory", "b.py:1"),
        in_a_rank("torch.OutOfMemoryError: HIP out of memory. Tried to allocate 20 MiB"),
    ],
    "one suspect": [audited("failed", "aten.mm"), audited("failed", "aten.mm", 7)._replace(message="assert 0")],
    "out of host memory": [
        raised(f"RuntimeError: DefaultCPUAllocator: can't allocate memory: you tried {size} bytes.", f"t.py:{size}")
        for size in (5, 9)
    ],
    "one kernel on two targets": [launch("gfx942", "matmul", 70_000), launch("sm_90", "matmul", 300_000)],
    "a dtype that the target lacks": [refused(name, "ops.py:3", "type fp8e4nv not supported") for name in "ab"],
    "generated kernels": [refused(name, "torch.compile", "it needs 2048 threads") for name in "ab"],
}
SEVERAL_CAUSES = {
    "comparisons": [raised(NOT_CLOSE, f"t.py:{line}", ASSERT_CLOSE) for line in range(11)],
    "comparisons in one helper": [raised(NOT_CLOSE, f"t.py:{line}", "utils.py:3", ASSERT_CLOSE) for line in (5, 9)],
    "callers of one torch function": [
        raised("RuntimeError: bad shapes", f"{name}.py:5", f"{SITE}/torch/nn/modules/linear.py:9") for name in "ab"
    ],
    "errors in ranks": [in_a_rank("KeyError: 'w'"), in_a_rank("ValueError: odd size")],
    "kernels that are too large": [launch("gfx942", name, 70_000) for name in ("matmul", "attention")],
    "ranks that only end": [
        raised("ProcessExitedException: process 0 terminated with exit code 1", f"t.py:{line}", "lib.py:3")
        for line in (5, 9)
    ],
    "crashes": [dumped("test_a"), dumped("test_b")],
    "suspects": [audited("failed", "aten.mm"), audited("failed", "aten.sum")],
}


@pytest.mark.parametrize("results", ONE_CAUSE.values(), ids=ONE_CAUSE)
def test_one_cause(results):
    assert len({diagnose(result, "t.py::test").signature for result in results}) == 1


@pytest.mark.parametrize("results", SEVERAL_CAUSES.values(), ids=SEVERAL_CAUSES)
def test_several_causes(results):
    assert len({diagnose(result, "t.py::test").signature for result in results}) == len(results)


@pytest.mark.parametrize("message", [NOT_CLOSE, "", "assert False", "AssertionError: expected:<1> but was:<2>"])
def test_comparisons_with_no_traceback_are_told_apart_by_their_function(message):
    signatures = [diagnose(raised(message), test).signature for test in ("a[1]", "a[2]", "b[1]")]
    assert signatures[0] == signatures[1] != signatures[2]


def test_a_comparison_is_placed_in_the_test_and_not_in_its_helper():
    assert diagnose(raised(NOT_CLOSE, "t.py:5", "utils.py:3"), "t.py::test").place == "t.py:5"


@pytest.mark.parametrize("absent", ["message", "details"])
def test_a_ranks_own_error_is_the_title(absent):
    diagnosis = diagnose(in_a_rank("ValueError: odd size")._replace(**{absent: ""}), "t.py::test")
    assert (diagnosis.title, diagnosis.place) == ("ValueError: odd size", "train.py:9")


def test_a_rank_that_only_lost_its_peer_is_not_blamed():
    errors = ["ValueError: odd size", "RuntimeError: Connection closed by peer [::1]:1"]
    message = "".join(f"Process exited with error code 10 and exception:\n{rank_traceback(error)}" for error in errors)
    assert diagnose(raised(message), "t.py::test").title == "ValueError: odd size"
