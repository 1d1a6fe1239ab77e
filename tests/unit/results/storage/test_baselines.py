import shutil
from pathlib import Path

import pytest

from support.columns import column, outcomes, target_column
from torchmatrix._base.errors import UsageError
from torchmatrix._report import publish
from torchmatrix._results.analysis import matrix
from torchmatrix._results.junit import writer
from torchmatrix._results.model import Column
from torchmatrix._results.storage import baselines

RELEASED = Path(__file__).parents[3] / "stored" / "results-0.1.0"
COLUMNS = [
    column("cuda@2.11.0", {"a/t.py::T::test[cuda]": "crashed", "a/t.py::test_known": "xfailed"}),
    column("xpu", {"a/t.py::T::test[xpu]": "passed"}),
    Column("rocm", problems=["its build failed."]),
]


@pytest.fixture
def merged(tmp_path):
    publish.write(matrix.build(COLUMNS), tmp_path)
    return tmp_path


@pytest.mark.parametrize("name", ["", "report.json", "report.html", "junit.xml"])
def test_a_merged_report_gives_back_its_columns(merged, name):
    def essence(columns):
        return [(made.id, outcomes(made), made.status, made.facts.get("vendor")) for made in columns]

    assert essence(baselines.load([str(merged / name)])) == essence(COLUMNS)


def test_the_first_releases_report_opens_under_any_name_and_in_utf_16(tmp_path):
    path = tmp_path / "last week.JSON"
    path.write_text((RELEASED / "report.json").read_text(), encoding="utf-16", newline="\r\n")
    shutil.copytree(RELEASED, tmp_path / "results")
    from_report, from_folders = baselines.load([str(path)]), baselines.load([str(tmp_path / "results")])
    assert list(map(outcomes, from_report)) == list(map(outcomes, from_folders))


def test_one_columns_own_junit_file_takes_a_label(tmp_path):
    writer.write(COLUMNS[1:2], tmp_path / "junit.xml", merged=False)
    (loaded,) = baselines.load([f"intel={tmp_path / 'junit.xml'}"])
    assert (loaded.id, outcomes(loaded)) == ("intel", outcomes(COLUMNS[1]))


def test_one_columns_own_junit_file_names_its_column(tmp_path):
    writer.write(COLUMNS[:1], tmp_path / "junit.xml", merged=False)
    assert [made.id for made in baselines.load([str(tmp_path / "junit.xml")])] == ["cuda@2.11.0"]


@pytest.mark.parametrize("name", ["report.json", "junit.xml"])
def test_a_target_is_still_that_target_in_a_merged_report(tmp_path, name):
    columns = [column("cpu", {"t": "passed"}), target_column("cpu+gfx942", {"t": "fits"})]
    publish.write(matrix.build(columns), tmp_path)
    changes = matrix.build(columns, baselines.load([str(tmp_path / name)])).changes
    assert [(change.baseline, change.caution) for change in changes] == [("cpu", ""), ("cpu+gfx942", "")]


def test_a_label_picks_one_column_of_a_merged_report(merged):
    assert [made.id for made in baselines.load([f"xpu={merged}"])] == ["xpu"]
    with pytest.raises(UsageError, match=r"has the columns cuda@2\.11\.0, xpu, rocm"):
        baselines.load([f"cpu={merged}"])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('{"version": 1, "columns": [', "not a whole report.json: .* line 1 column 28"),
        ("[]", "not a whole report.json"),
        ('{"version": 3}', "Upgrade torchmatrix"),
        ('{"version": 1, "columns": [], "tests": []}', "holds no test result"),
    ],
)
def test_a_report_that_cannot_be_used_is_refused(tmp_path, text, complaint):
    (tmp_path / "report.json").write_text(text)
    with pytest.raises(UsageError, match=complaint):
        baselines.load([str(tmp_path)])
