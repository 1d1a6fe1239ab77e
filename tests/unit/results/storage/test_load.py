import shutil

import pytest

from support.command import REPOSITORY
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
