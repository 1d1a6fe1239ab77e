from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.columns import column, passing
from torchmatrix._results.analysis.rows import line_up


@pytest.mark.parametrize(
    ("first", "second", "rows"),
    [
        (["t.py::test_a[cuda-float32]"], ["t.py::test_a[xpu-float32]"], ["t.py::test_a[{device}-float32]"]),
        (
            ["t.py::TestFooCUDA::test_x_cuda_int8"],
            ["t.py::TestFooXPU::test_x_xpu_int8"],
            ["t.py::TestFoo{device}::test_x_{device}_int8"],
        ),
        (["t.py::a[cuda:0]"], ["t.py::a[cpu]"], ["t.py::a[{device}]"]),
        (["t.py::a[cpu]", "t.py::a[cuda]"], ["t.py::a[cpu]", "t.py::a[xpu]"], ["t.py::a[cpu]", "t.py::a[{device}]"]),
        (["t.py::a[cuda]", "t.py::a[xpu]"], ["t.py::a[xpu]"], ["t.py::a[cuda]", "t.py::a[xpu]"]),
        (
            ["test_cuda.py::a", "t.py::a[barracuda]"],
            ["test_xpu.py::a"],
            ["test_cuda.py::a", "t.py::a[barracuda]", "test_xpu.py::a"],
        ),
    ],
)
def test_rows_line_up(first, second, rows):
    assert [row.id for row in line_up([column("cuda", passing(first)), column("xpu", passing(second))])] == rows


DEVICES = st.sampled_from(["cpu", "cuda", "cuda:0", "cuda:1", "xpu", "{device}", "f32"])
IDS = st.builds("t.py::test_{}[{}]".format, DEVICES, DEVICES)


@given(st.lists(st.sets(IDS, max_size=8), min_size=1, max_size=4))
def test_every_test_keeps_one_cell_and_its_real_id(tests):
    columns = [column("cuda", passing(sorted(own))) for own in tests]
    rows = line_up(columns)
    for index, own in enumerate(tests):
        assert Counter(row.real_id(index) for row in rows if row.cells[index]) == Counter(own)
