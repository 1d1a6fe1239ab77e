from support.columns import column, passing
from torchmatrix._results.analysis import matrix


def test_a_column_that_skips_far_more_is_pointed_out():
    tests = [f"t{n}" for n in range(10)]
    lazy = column("xpu", dict.fromkeys(tests, "skipped") | passing(tests[:2]))
    assert matrix.build([column("cuda", passing(tests)), lazy]).notes == [
        "xpu skips far more than its neighbours: 8 tests that another column runs."
    ]
