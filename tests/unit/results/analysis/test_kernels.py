import pytest

from support.columns import column, target_column
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.kernels import Kernel
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._results.analysis import kernels

SMALL = Kernel("mm", "a.py:3", "BLOCK=32", shared_bytes=8192, registers=200, spills=4)
TIGHT = Kernel("mm", "a.py:3", "BLOCK=64", shared_bytes=61440, registers=64)
LARGE = Kernel("mm", "a.py:3", "BLOCK=128", shared_bytes=98304, problem="out of resource")
LARGE_CANDIDATE = Kernel("mm", "a.py:3", "BLOCK=256", shared_bytes=196608, problem="out of resource", is_candidate=True)


def result(outcome, *launched):
    return Result(Outcome(outcome), kernels=launched)


@pytest.mark.parametrize(
    ("outcome", "launched", "fit", "shown"),
    [
        ("fits", [SMALL], "fits", SMALL),
        ("fits", [SMALL, TIGHT], "near-miss", TIGHT),
        ("fits", [LARGE_CANDIDATE, SMALL], "passed-over", SMALL),
        ("fits", [LARGE], "passed-over", LARGE),  # the test expects the error
        ("failed", [SMALL, LARGE], "fails", LARGE),
        ("xfailed", [LARGE], "fails", LARGE),
        ("failed", [LARGE_CANDIDATE], "fails", LARGE_CANDIDATE),
        ("failed", [LARGE_CANDIDATE, LARGE], "fails", LARGE),
        ("failed", [LARGE_CANDIDATE, SMALL], "passed-over", SMALL),  # another kernel is at fault
    ],
)
def test_a_cell_shows_the_form_that_matters(outcome, launched, fit, shown):
    (row,) = kernels.table([target_column("cpu+sm_75", {"t": result(outcome, *launched)})]).rows
    assert (row.fit, row.cells[0].shown) == (fit, kernels.Form(shown, "t"))


def test_rows_line_up_by_name_and_source_with_the_worst_first():
    namesake = Kernel("mm", "b.py:9")
    old = target_column("cpu+sm_75", {"t": result("fits", SMALL, TIGHT), "u": result("fits", TIGHT, Kernel("add"))})
    new = target_column("cpu+sm_90", {"t": result("fits", TIGHT, namesake)})
    table = kernels.table([column("cuda", {"t": "passed"}), old, new])
    assert table.columns == [old, new]
    assert [(row.source, [cell and cell.fit for cell in row.cells]) for row in table.rows] == [
        ("a.py:3", ["near-miss", "fits"]),
        ("", ["fits", None]),
        ("b.py:9", [None, "fits"]),
    ]
    cell = table.rows[0].cells[0]
    assert (len(cell.fitting), cell.share_of_shared_memory, cell.most_registers, cell.most_spills) == (
        2,
        0.9375,
        200,
        4,
    )


def test_there_is_no_table_without_a_current_kernel():
    stale = target_column("cpu+sm_90", {"t": result("fits", SMALL)})
    stale.stale = True
    assert kernels.table([stale, target_column("cpu+sm_75", {"t": "skipped"})]) is None
