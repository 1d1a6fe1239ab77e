import pytest

from support.columns import column
from support.findings import launch, target_column
from torchmatrix._report import headline
from torchmatrix._results.model import Column

COLUMNS = {
    "green": column("cpu", {"t": "passed"}),
    "red": column("cuda", {"t": "failed", "u": "crashed"}),
    "killed": column("cuda", {"t": "failed", "u": "missing"}),
    "fits": target_column("sm_90", {"t": launch("sm_90", "kernel", 0)}),
    "absent": Column("xpu", not_run=True, required=False),
    "required": Column("xpu", not_run=True),
    "stale": Column("xpu", stale=True),
}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("green stale", "Passed: 1 of 1 column passed"),
        ("green fits fits", "Passed: 1 of 3 columns passed, 2 fit"),
        ("fits", "Fits: 1 of 1 column fits"),
        ("green absent", "Partial: 1 of 2 columns passed, 1 did not run"),
        ("green required", "Incomplete: 1 of 2 columns passed, 1 did not run"),
        ("absent absent", "Incomplete: 2 of 2 columns did not run"),
        ("red green absent", "Failed: 2 failures in 1 of 3 columns; 1 passed, 1 did not run"),
        ("killed", "Failed: 1 failure in 1 of 1 column; 1 is incomplete"),
        ("", "Incomplete: no column ran"),
    ],
)
def test_a_headline_accounts_for_every_column(names, expected):
    assert headline.of_columns([COLUMNS[name] for name in names.split()]) == expected
