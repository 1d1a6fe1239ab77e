"""Forked workers against xdist's own: on a suite that compiles a lot, and after a crash."""

import itertools
import json
import statistics

from benchmarks.timing import CORES, Stack, medians, steps, versus

COMPILING = """\
import os

import pytest
import torch

FIRST = ["sin", "cos", "tanh", "sigmoid", "relu", "abs", "erf", "atan"]
THEN = {
    "sum": lambda x: x.sum(1),
    "softmax": lambda x: x.softmax(1),
    "amax": lambda x: x.amax(0),
    "norm": lambda x: torch.nn.functional.layer_norm(x, x.shape[1:]),
}


@pytest.mark.parametrize("width", [33, 128, 500])
@pytest.mark.parametrize("then", THEN)
@pytest.mark.parametrize("first", FIRST)
def test_compiled(first, then, width):
    def function(x):
        return THEN[then](getattr(torch, first)(x) * 2)

    torch.compiler.reset()
    x = torch.randn(16, width, device=os.environ["TORCHMATRIX_DEVICE"])
    torch.testing.assert_close(torch.compile(function, fullgraph=True)(x), function(x), rtol=1e-3, atol=1e-3)
"""
COMPILE_RUNS = 3
CRASHES = 10
CRASHING = """\
import os
import time

import pytest
import torch
import torch._inductor.compile_fx


@pytest.mark.parametrize("number", range({count}))
def test_crash(number):
    with open({log!r}, "a") as log:
        print(time.monotonic(), file=log)
    os._exit(1)
"""


def project_with(folder, source):
    (project := folder / "project").mkdir()
    (project / "pytest.ini").touch()
    (project / "test_it.py").write_text(source)
    return project


def measure_compiling(folder, options):
    stack, project = Stack(folder, options), project_with(folder, COMPILING)
    pairs = []
    for _ in range(COMPILE_RUNS):
        pairs.append((stack.harness(project, "--cold", arrivals=(arrivals := [])), stack.plain(project, "-n", CORES)))
        yield versus("one run", *pairs[-1], f"pytest -n {CORES}")
    yield versus("96 compiles, cold", *medians(pairs), f"pytest -n {CORES}")
    yield steps(arrivals)
    tests = json.loads((project / "results/report.json").read_text())["tests"]
    times = sorted(cell["duration"] for test in tests for cell in test["results"].values())
    yield f"its tests: {sum(times):.0f} s in all, median {statistics.median(times):.2f} s, longest {times[-1]:.1f} s"


def measure_crashes(folder, options):
    log = folder / "starts"
    stack, project = Stack(folder, options), project_with(folder, CRASHING.format(count=CRASHES + 1, log=str(log)))

    def from_one_start_to_the_next():
        starts = list(map(float, log.read_text().split()))
        log.unlink()
        assert len(starts) == CRASHES + 1
        return statistics.median(later - earlier for earlier, later in itertools.pairwise(starts))

    stack.plain(project, "-n", 1, "--max-worker-restart", 2 * CRASHES, statuses=[1])
    theirs = from_one_start_to_the_next()
    stack.harness(project, "--workers", 1, statuses=[1])
    yield versus("replacing a worker", from_one_start_to_the_next(), theirs, "xdist's restart")
