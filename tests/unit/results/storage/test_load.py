import shutil

import pytest

from support.command import REPOSITORY
from torchmatrix._results.model import exit_status
from torchmatrix._results.storage import load

STORED_COLUMN = REPOSITORY / "tests/stored/format-1/columns/cuda"


@pytest.mark.parametrize(
    ("files", "labels"),
    [
        (["x/a.xml", "x/b.xml"], ["a", "b"]),
        (["cuda/junit.xml", "xpu/junit.xml"], ["cuda", "xpu"]),
        (["a/out/junit.xml", "b/out/junit.xml"], ["a/out/junit", "b/out/junit"]),
    ],
)
def test_a_file_is_named_by_what_sets_its_path_apart(tmp_path, files, labels):
    paths = [tmp_path / name for name in files]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text('<testsuite><testcase name="t"/></testsuite>')
    assert [column.id for column in load.load(list(map(str, paths)))] == labels


def test_two_columns_of_one_id_stay_two_and_an_expected_one_is_added(tmp_path):
    for job in ("first", "second"):
        shutil.copytree(STORED_COLUMN, tmp_path / job / "columns/cuda")
    columns = load.load([str(tmp_path)], expected=["cuda", "rocm"])
    assert [column.id for column in columns] == ["cuda", "cuda (2)", "rocm"]
    assert columns[-1].status == "incomplete"


@pytest.mark.parametrize("remains", ["results.jsonl", "plan.json", ".torchmatrix-column"])
def test_a_column_without_its_record_is_incomplete(tmp_path, remains):
    shutil.copytree(STORED_COLUMN, tmp_path / "columns/cuda")
    (tmp_path / "columns/notes").mkdir()
    (tmp_path / "columns/rocm").mkdir()
    (tmp_path / "columns/rocm" / remains).touch()
    cuda, rocm = load.load([str(tmp_path)])
    assert (cuda.id, rocm.id, rocm.status) == ("cuda", "rocm", "incomplete")
    assert "column.json" in rocm.reasons[0]


def test_a_column_without_its_record_keeps_its_failures(tmp_path):
    (tmp_path / "columns/rocm").mkdir(parents=True)
    (tmp_path / "columns/rocm/results.jsonl").write_text('{"id": "t.py::a", "outcome": "failed"}\n')
    assert exit_status(load.load([str(tmp_path)])) == 1


def test_hidden_folders_are_read_only_when_named(tmp_path):
    for folder in ("job/columns/cuda", "job/columns/.cuda", ".earlier/columns/cuda"):
        shutil.copytree(STORED_COLUMN, tmp_path / folder)
    assert load.column_folders(tmp_path) == [tmp_path / "job/columns/cuda"]
    assert load.column_folders(tmp_path / ".earlier") == [tmp_path / ".earlier/columns/cuda"]
