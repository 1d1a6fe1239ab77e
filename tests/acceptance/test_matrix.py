"""Rows, verdicts, causes and baselines."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix._results.analysis import matrix
from torchmatrix._results.analysis.rows import line_up
from torchmatrix._results.model import Column, Result, exit_status


def column(name, results, arch=""):
    vendor, _, release = name.partition("+")[0].partition("@")
    facts = {"vendor": vendor, "torch": release or "2.15.0", "arch": arch or f"{vendor}-arch"}
    cells = results if isinstance(results, dict) else dict.fromkeys(results, "passed")
    return Column(
        name, {test: Result(cell) if isinstance(cell, str) else cell for test, cell in cells.items()}, facts=facts
    )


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
    assert [row.id for row in line_up([column("cuda", first), column("xpu", second)])] == rows


DEVICES = st.sampled_from(["cpu", "cuda", "cuda:0", "cuda:1", "xpu", "{device}", "f32"])
IDS = st.builds("t.py::test_{}[{}]".format, DEVICES, DEVICES)


@given(st.lists(st.sets(IDS, max_size=8), min_size=1, max_size=4))
def test_every_test_keeps_one_cell_and_its_real_id(tests):
    columns = [column("cuda", sorted(own)) for own in tests]
    rows = line_up(columns)
    for index, own in enumerate(tests):
        assert Counter(row.real_id(index) for row in rows if row.cells[index]) == Counter(own)


@pytest.mark.parametrize(
    ("red", "green", "kind", "next_run"),
    [
        ("cuda rocm", "", "everywhere", ""),
        ("cuda", "", "undecided", ""),
        ("rocm", "cuda xpu", "vendor", ""),
        ("cpu@2.11.0 cuda@2.11.0", "cpu cuda", "version", ""),
        ("cuda+sm_90", "cuda+sm_80 rocm", "architecture", ""),
        ("rocm@2.11.0", "cuda xpu", "vendor or version", "torchmatrix run rocm@2.15.0"),
        ("cuda@2.11.0+sm_90", "cuda+sm_80", "architecture or version", "torchmatrix run cuda@2.15.0  # on sm_90"),
        ("cuda@2.11.0", "cuda rocm@2.11.0", "vendor and version", ""),
        ("cuda", "cuda", "undecided", "torchmatrix run cuda@2.15.0 --retries 3"),
    ],
)
def test_a_verdict_claims_only_what_the_columns_support(red, green, kind, next_run):
    named = [(name, "failed") for name in red.split()] + [(name, "passed") for name in green.split()]
    columns = [column(name, {"t": outcome}, name.partition("+")[2]) for name, outcome in named]
    stale = column("xpu@2.9.1", {"t": "passed"})
    stale.stale = True
    verdict = matrix.build([*columns, column("xpu", {"t": "skipped"}), stale]).verdicts[0]
    assert (verdict.kind, verdict.next_run) == (kind, next_run)


def test_one_bug_on_two_vendors_reads_as_one():
    def failure(vendor, number):
        message = f"RuntimeError: {vendor} error: no kernel image is available at 0x7f{number:x} for size [{number}, 3]"
        return Result("failed", message=message, frame="ops.py:launch")

    columns = [
        column(name, {f"t{n}": failure(word, n) for n in range(200)})
        for name, word in (("cuda", "CUDA"), ("rocm", "HIP"))
    ]
    columns[0].results["other"] = Result("failed", message=failure("CUDA", 1).message, frame="other.py:launch")
    causes = matrix.build(columns).causes
    assert [len(cause.cells) for cause in causes] == [400, 1]
    assert "architecture" in causes[0].advice


def test_the_names_in_a_graph_do_not_split_a_cause():
    messages = [
        "AssertionError: n=copy_, from permute, placeholders={arg0_1}",
        "AssertionError: n=copy__1, from permute_2, placeholders={a, b}",
    ]
    cells = {message: Result("failed", message=message) for message in messages}
    assert len(matrix.build([column("cpu", cells)]).causes) == 1


def test_disagreeing_rows_come_first():
    first = column("cuda", {"fine": "passed", "known": "xfailed", "both": "failed", "one": "failed"})
    second = column("xpu", {"fine": "passed", "known": "passed", "both": "failed", "one": "passed"})
    assert [row.id for row in matrix.build([first, second]).rows] == ["one", "both", "known", "fine"]


def test_a_column_that_skips_far_more_is_pointed_out():
    tests = [f"t{n}" for n in range(10)]
    lazy = column("xpu", {test: "skipped" if test > "t1" else "passed" for test in tests})
    assert matrix.build([column("cuda", tests), lazy]).notes == [
        "xpu skips far more than its neighbours: 8 tests that another column runs."
    ]


def test_baseline():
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


@given(
    st.lists(
        st.lists(st.sampled_from(["passed", "skipped", "xfailed", "failed", "crashed", "missing"]), max_size=3),
        max_size=3,
    )
)
def test_green_needs_a_pass_and_nothing_red_or_missing_in_every_column(outcomes):
    columns = [column("cpu", {str(n): outcome for n, outcome in enumerate(own)}) for own in outcomes]
    has_red = any({"failed", "crashed"} & set(own) for own in outcomes)
    is_whole = bool(outcomes) and all("passed" in own and "missing" not in own for own in outcomes)
    assert exit_status(columns) == (1 if has_red else 0 if is_whole else 3)
