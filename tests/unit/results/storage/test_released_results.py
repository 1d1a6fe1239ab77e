"""A results folder that release 0.1.0 wrote opens whole: today's report has all that its own report had."""

import io
import json
from pathlib import Path

from torchmatrix._report import json_report
from torchmatrix._results.analysis import kernels, matrix
from torchmatrix._results.storage import load

RELEASED = Path(__file__).parents[3] / "stored" / "results-0.1.0"
# Advice is worded anew, and a rerun command now repeats more of the run's flags.
REWORDED = {"advice", "rerun", "torchmatrix"}


def assert_holds(today, released, where="report"):
    if isinstance(released, dict):
        for key in released.keys() - REWORDED:
            assert_holds(today[key], released[key], f"{where}.{key}")
    elif isinstance(released, list):
        for index, (ours, theirs) in enumerate(zip(today, released, strict=True)):
            assert_holds(ours, theirs, f"{where}[{index}]")
    else:
        assert today == released, where


def test_every_column_cell_verdict_and_cause_is_as_the_release_reported_it():
    text = io.StringIO()
    json_report.write(matrix.build(load.load([str(RELEASED)])), text)
    released = json.loads((RELEASED / "report.json").read_text())
    assert len(released["tests"]) == 7
    assert_holds(json.loads(text.getvalue()), released)


def test_a_targets_column_in_format_2_opens_with_its_kernels():
    (column,) = load.load([str(RELEASED.with_name("format-2"))])
    assert (column.status, column.target.card, column.target.capability) == ("failed", "Tesla T4", (7, 5))
    assert column.kernel_checks == (3, 2, 2, 3, "triton 3.9.0")
    assert [(row.name, row.fit) for row in kernels.table([column]).rows] == [
        ("cast_kernel", "fails"),
        ("add_kernel", "fits"),
    ]
