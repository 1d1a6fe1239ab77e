import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.columns import column, target_column
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.kernels import REACHED_END, Kernel
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._results.model import KernelChecks, exit_status


@given(
    st.lists(
        st.lists(st.sampled_from(["passed", "skipped", "xfailed", "failed", "crashed", "missing"]), max_size=3),
        max_size=3,
    )
)
def test_green_needs_a_pass_and_nothing_red_or_missing_in_every_column(outcomes):
    columns = [column("cpu", {str(n): outcome for n, outcome in enumerate(own)}) for own in outcomes]
    has_red = any({"failed", "crashed"} & set(own) for own in outcomes)
    is_whole = bool(outcomes) and all("passed" in own and "missing" not in own for own in outcomes)
    assert (exit_status(columns) == 1) == has_red
    assert (exit_status(columns) == 0) == (is_whole and not has_red)


@pytest.mark.parametrize(
    ("outcomes", "status", "exit_code"),
    [
        ("fits skipped xfailed", "fits", 0),
        ("fits failed", "failed", 1),
        ("fits missing", "incomplete", 3),
        ("skipped xfailed", "incomplete", 3),
        ("passed", "incomplete", 3),
    ],
)
def test_a_target_needs_a_test_that_fits(outcomes, status, exit_code):
    target = target_column("cuda+sm_86", {outcome: outcome for outcome in outcomes.split()}, gpus=[{"name": "A10"}])
    target.require_device_use = True
    assert (target.status, exit_status([target])) == (status, exit_code)


def test_a_target_counts_what_it_checked():
    small, large = Kernel("mm", "a.py:3", "BLOCK=32"), Kernel("mm", "a.py:3", "BLOCK=64")
    cells = {
        "whole": Result(Outcome.FITS, kernels=(small, large), measurements={REACHED_END: 1}),
        "stopped": Result(Outcome.FITS, kernels=(small, Kernel("add"))),
        "no kernel": "skipped",
    }
    assert target_column("cpu+sm_86", cells).kernel_checks == KernelChecks(2, 1, 2, 3, "triton 3.9.0")


@pytest.mark.parametrize("fact", ["sm_86", None, {"shared_bytes": "many"}])
def test_a_fact_that_is_no_target_makes_none(fact):
    assert column("cpu", {}, target=fact).target is None
