import pytest

from support.columns import column, failed
from support.findings import launch, target_column
from torchmatrix._results.analysis import matrix
from torchmatrix._results.model import Column


def test_each_kind_of_change_is_listed():
    before = column(
        "cuda", {"breaks": "passed", "heals": "failed", "hides": "passed", "goes": "passed", "stays": "failed"}
    )
    now = column(
        "cuda", {"breaks": "crashed", "heals": "passed", "hides": "skipped", "stays": "failed", "new": "passed"}
    )
    before.packages, now.packages = {"torch": "1", "numpy": "2"}, {"torch": "2", "numpy": "2", "scipy": "3"}
    (changes,) = matrix.build([now], [before]).changes
    assert changes.tests == {
        "new_failures": ["breaks"],
        "fixed": ["heals"],
        "newly_skipped": ["hides"],
        "vanished": ["goes"],
        "not_compared": [],
    }
    assert changes.packages == {"scipy": (None, "3"), "torch": ("1", "2")}


def test_columns_are_paired_by_their_axis_values():
    def pairs(now, before):
        def named(stack):
            return Column(stack, column("cpu", {"t": "passed"}).results, invocation={"stack": stack})

        changes = matrix.build(list(map(named, now.split())), list(map(named, before.split()))).changes
        return [change.baseline for change in changes]

    earlier = "cpu@2.11.0+numpy@old cpu@2.11.0+numpy@new cuda+numpy@new"
    assert pairs("cpu+numpy@new cpu+numpy@old", earlier) == ["cpu@2.11.0+numpy@new", "cpu@2.11.0+numpy@old"]
    assert pairs("cpu+numpy@new", "cpu+numpy@old") == []
    assert pairs("cpu+numpy@new cpu+numpy@old", "cpu cuda") == ["cpu", "cpu"]


def green(name):
    return column(name, {"t": "passed"})


def unknown(name):
    return Column(name, green("cpu").results)


def as_target(arch):
    return target_column(arch, {"t": launch(arch, "kernel", 0)})


@pytest.mark.parametrize(
    ("now", "before", "pairs"),
    [
        ([green("rocm")], [green("cuda")], {}),
        ([green("cuda")], [as_target("sm_90")], {}),
        ([as_target("gfx942")], [as_target("sm_90"), green("cpu")], {}),
        ([green("cuda"), green("cuda@2.11.0")], [unknown("old")], {"cuda": "old", "cuda@2.11.0": "old"}),
        ([green("cuda"), green("rocm")], [unknown("old")], {}),
        ([unknown("nvidia"), unknown("amd")], [unknown("nvidia")], {"nvidia": "nvidia"}),
    ],
)
def test_only_like_columns_are_paired_and_the_others_are_named(now, before, pairs):
    merged = matrix.build(now, before)
    assert {changes.column: changes.baseline for changes in merged.changes} == pairs
    assert {made.id for made in now} - pairs.keys() <= {entry.column for entry in merged.not_compared}


def test_a_label_that_pairs_unlike_vendors_is_obeyed_with_a_caution():
    before = green("cuda")
    before.id = "rocm"
    (changes,) = matrix.build([green("rocm")], [before]).changes
    assert changes.caution == "the baseline ran on cuda, and this column on rocm"


def test_tests_that_an_interrupted_file_lacks_have_not_vanished_and_are_not_new():
    whole = column("cuda", {"a": "passed", "b": "failed"})
    cut = Column("cuda", {"a": whole.results["a"]}, problems=["it is truncated."])
    for now, before in ((cut, whole), (whole, cut)):
        (changes,) = matrix.build([now], [before]).changes
        assert {kind: tests for kind, tests in changes.tests.items() if tests} == {"not_compared": ["b"]}


def test_a_problem_is_new_only_if_none_of_its_cells_was_red():
    before = column("cuda", {"old": failed("A"), "spreads": "passed", "breaks": "passed"})
    now = column("cuda", {"old": failed("A"), "spreads": failed("A"), "breaks": failed("B")})
    causes = matrix.build([now], [before]).causes
    assert [(cause.message, cause.is_new, cause.new_failures) for cause in causes] == [("B", True, 1), ("A", False, 1)]
