import pytest

from support.columns import column
from torchmatrix._results.analysis import matrix, verdicts
from torchmatrix._results.analysis.verdicts import Traits, Verdict
from torchmatrix._results.model import Column


def verdict_of(columns):
    (row,) = matrix.build(columns).rows
    return row.verdict


@pytest.mark.parametrize(
    ("red", "green", "text", "next_run"),
    [
        ("cuda rocm", "", "everywhere that it ran", ""),
        ("cuda", "", "only cuda ran it", ""),
        ("rocm", "cuda xpu", "vendor: only rocm", ""),
        ("cpu@2.11.0 cuda@2.11.0", "cpu cuda", "version: only torch 2.11.0", ""),
        ("cuda+sm_90", "cuda+sm_80 rocm", "architecture: only sm_90", ""),
        ("rocm@2.11.0", "cuda xpu", "vendor or version: rocm, or torch 2.11.0", "torchmatrix run rocm@2.15.0"),
        (
            "cuda@2.11.0+sm_90",
            "cuda+sm_80",
            "architecture or version: sm_90, or torch 2.11.0",
            "torchmatrix run cuda@2.15.0  # on sm_90",
        ),
        ("cuda@2.11.0", "cuda rocm@2.11.0", "vendor and version: only cuda with torch 2.11.0", ""),
        (
            "cuda@2.11.0+sm_90",
            "cuda+sm_90 cuda@2.11.0+sm_80",
            "architecture and version: only sm_90 with torch 2.11.0",
            "",
        ),
        (
            "cuda",
            "cuda",
            "only cuda, beside a like column that passes: flaky, or due to its machine or packages",
            "torchmatrix run cuda@2.15.0 --retries 3",
        ),
    ],
)
def test_a_verdict_claims_only_what_the_columns_support(red, green, text, next_run):
    columns = [column(name, {"t": "failed"}) for name in red.split()]
    columns += [column(name, {"t": "passed"}) for name in green.split()]
    stale = column("xpu@2.9.1", {"t": "passed"})
    stale.stale = True
    verdict = verdict_of([*columns, column("xpu", {"t": "skipped"}), stale])
    assert (verdict.text, verdict.next_run) == (text, next_run)


@pytest.mark.parametrize("outcome", ["failed", "error", "crashed", "timeout", "xfailed"])
def test_a_flaky_column_does_not_hide_a_failing_one(outcome):
    columns = [column("cuda", {"t": "flaky"}), column("rocm", {"t": outcome})]
    assert verdict_of(columns) == Verdict("vendor", "vendor: only rocm")


def test_a_row_is_flaky_where_it_fails_nowhere():
    assert verdict_of([column("cuda", {"t": "flaky"}), column("rocm", {"t": "passed"})]).kind == "flaky"


def test_a_label_stands_in_for_facts():
    assert verdicts.traits_of(Column("ci-rocm@2.11.0")).axes == {
        "vendor": "rocm",
        "architecture": "",
        "version": "2.11.0",
    }


def test_any_axis_can_give_the_verdict():
    def traits(vendor, numpy):
        return Traits(f"{vendor}-{numpy}", {"vendor": vendor, "numpy": numpy})

    passes = [traits("cuda", "new"), traits("rocm", "new")]
    both = verdicts.for_failure([traits("cuda", "old"), traits("rocm", "old")], passes)
    one = verdicts.for_failure([traits("rocm", "old")], [*passes, traits("cuda", "old")])
    assert (both.text, one.text) == ("numpy: only numpy old", "vendor and numpy: only rocm with numpy old")
