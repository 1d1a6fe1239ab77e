import itertools

import pytest

from support.columns import column, outcomes
from torchmatrix._results.storage import shards
from torchmatrix._results.storage.folder import Part
from torchmatrix._results.storage.record import PlanRecord


def shard(index, cells):
    elsewhere = [test for test in ("a", "b") if test not in cells]
    return Part(column("cpu", cells), (index, 2), PlanRecord(tests=list(cells), elsewhere=elsewhere))


@pytest.mark.parametrize(
    ("results", "kept"),
    [
        (["passed", "failed"], "failed"),
        (["passed", "missing"], "passed"),
        (["passed", "flaky"], "flaky"),
        (["failed", "crashed", "missing"], "crashed"),
    ],
)
def test_a_shard_that_ran_twice_keeps_its_worst_result(results, kept):
    for order in itertools.permutations(results):
        parts = [shard(1, {"a": outcome}) for outcome in order]
        joined = shards.join([*parts, shard(2, {"b": "passed"})])
        assert outcomes(joined) == {"a": kept, "b": "passed"}


def test_an_absent_shard_leaves_its_tests_missing():
    joined = shards.join([shard(1, {"a": "passed"})])
    assert outcomes(joined) == {"a": "passed", "b": "missing"}
    assert joined.problems == ["shard 2 of 2 did not report."]


def test_a_shard_of_other_source_is_left_out():
    other = shard(2, {"b": "passed"})
    other.column.source = "changed"
    joined = shards.join([shard(1, {"a": "passed"}), other])
    assert outcomes(joined) == {"a": "passed", "b": "missing"}
    assert joined.problems == ["shard 2/2 is left out: its source differs from shard 1's."]
