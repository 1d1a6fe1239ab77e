from support.columns import column
from torchmatrix._results.analysis import matrix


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
    }
    assert changes.packages == {"scipy": (None, "3"), "torch": ("1", "2")}
