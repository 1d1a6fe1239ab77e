"""Holds suites/support/compat.py against a real torch. Run it with a stack's own Python:

python -m pytest --noconftest tests/contracts/test_suites_compat.py
"""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("torch._inductor", reason="needs a real torch")

SUITES = Path(__file__).resolve().parents[2] / "suites"
# Four cases make two batches. The first batch is spent on starting Inductor, so only the second is precompiled.
FOUR_CASES = "index_select or gather or masked_fill or select_scatter"
SIX_CASES = f"{FOUR_CASES} or take or embedding"

# Dynamo still finds the function, among the builtins, as if a release had moved it.
MOVE_AN_INTERNAL = """
import builtins
import torch._dynamo.guards as guards

builtins.profile_guard_manager = guards.profile_guard_manager
del guards.profile_guard_manager
"""
EXPECT_ANOTHER_KERNEL_FORM = """
from support import compat

compat.KERNEL_BINDINGS_COMMENT = "// A comment that Inductor does not write"
"""
REMOVE_WHAT_A_CHECK_NEEDS = """
import torch._dynamo
import torch.utils._pytree

del torch.utils._pytree.tree_leaves
"""


def load_compat():
    """Import the module by its path, because `support` here means the harness's test helpers."""
    spec = importlib.util.spec_from_file_location("suites_compat", SUITES / "support/compat.py")
    module = importlib.util.module_from_spec(spec)
    sys.modules[spec.name] = module
    spec.loader.exec_module(module)
    return module


compat = load_compat()


def run_indexing(cache, keyword, *, first_run="", full=""):
    """Run indexing cases with batching on, as the harness does, and return pytest's output."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("TORCHMATRIX_", "PYTEST_"))}
    env.update(TORCHMATRIX_TEST_SECONDS="1200", TORCHMATRIX_FULL=full, TORCHINDUCTOR_CACHE_DIR=str(cache))
    script = f"{first_run}\nimport pytest\npytest.main()"
    command = [sys.executable, "-c", script, "-q", "-p", "no:cacheprovider", "indexing", "-k", keyword]
    finished = subprocess.run(command, cwd=SUITES, env=env, capture_output=True, text=True, check=False)
    return finished.stdout + finished.stderr


def batched_kernels(cache):
    """List the kernels that share their file with another."""
    return [path for path in cache.rglob("*.so") if path.stat().st_nlink > 1]


@pytest.mark.parametrize("internal", [*compat.BATCHING_INTERNALS, *compat.CHECK_INTERNALS], ids=str)
def test_torch_has_the_internal(internal):
    assert internal.problem() is None


def test_a_batch_builds_its_kernels_together(tmp_path):
    output = run_indexing(tmp_path, FOUR_CASES)
    assert "4 passed" in output, output
    assert "SpeedUpOffWarning" not in output
    assert len(batched_kernels(tmp_path)) >= 2


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (MOVE_AN_INTERNAL, "this torch has no torch._dynamo.guards.profile_guard_manager"),
        (EXPECT_ANOTHER_KERNEL_FORM, "this torch writes its C++ kernels in an unknown form"),
    ],
    ids=["missing-internal", "unknown-kernel-form"],
)
def test_batching_switches_itself_off_and_the_cases_still_pass(tmp_path, change, reason):
    output = run_indexing(tmp_path, SIX_CASES, first_run=change)
    assert "6 passed" in output, output
    warning = f"SpeedUpOffWarning: Batching of the indexing suite is off, because {reason}."
    assert warning in output
    # pytest lists the tests that gave a warning above its text. No test fails, so nothing else names one.
    tests_that_warned = output.partition(warning)[0].rpartition("\n\n")[2]
    assert tests_that_warned.count("::test_agrees[") == 1, output
    assert not batched_kernels(tmp_path)


def test_a_case_that_expects_an_error_fails_without_an_internal_that_it_needs(tmp_path):
    output = run_indexing(tmp_path, "select_scatter-src_int64]", first_run=REMOVE_WHAT_A_CHECK_NEEDS, full="1")
    assert "1 failed" in output, output
    assert "This check cannot run, because this torch has no torch.utils._pytree.tree_leaves" in output
