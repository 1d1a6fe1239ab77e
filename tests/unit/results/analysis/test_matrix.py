from support.columns import column
from torchmatrix._results.analysis import matrix


def test_disagreeing_rows_come_first():
    first = column("cuda", {"fine": "passed", "known": "xfailed", "both": "failed", "one": "failed"})
    second = column("xpu", {"fine": "passed", "known": "passed", "both": "failed", "one": "passed"})
    assert [row.id for row in matrix.build([first, second]).rows] == ["one", "both", "known", "fine"]
