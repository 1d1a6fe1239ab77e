from support.columns import column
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
