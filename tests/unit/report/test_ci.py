from support.columns import column, failed
from torchmatrix._report import ci
from torchmatrix._results.analysis import matrix
from torchmatrix._results.model import Column


def test_annotations_name_incomplete_columns_and_causes_with_their_text_escaped(capsys, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    columns = [
        column("cuda", {"a,b.py::t": failed("100% wrong")}),
        Column("rocm", problems=["one\n::error::two"]),
        Column("xpu", problems=["no GPU"], not_run=True, required=False),
    ]
    ci.annotate(matrix.build(columns))
    assert capsys.readouterr().out.splitlines() == [
        "::error title=rocm is incomplete::one%0A::error::two",
        "::error file=a%2Cb.py,title=1 test on cuda::a,b.py::t%0A100%25 wrong",
    ]
