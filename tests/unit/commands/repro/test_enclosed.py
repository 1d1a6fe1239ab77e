import json

import pytest

from torchmatrix._base.errors import UsageError
from torchmatrix._commands.repro import bundle, enclosed
from torchmatrix._options.load import load
from torchmatrix._project import files


def test_a_monorepos_project_comes_back_in_its_place_and_private_files_are_named(tmp_path):
    root = tmp_path / "mono/libs/a"
    (root / "empty").mkdir(parents=True)
    for name in ("mono/pytest.ini", "mono/conftest.py", "mono/libs/a/test_a.py", "private", "requirements.txt"):
        (tmp_path / name).touch()
    (root / "alias.py").symlink_to("test_a.py")
    (root / "token").symlink_to(tmp_path / "private")

    enclosure = enclosed.enclose(files.from_folder(root, load(root, None, {})), ["-r ../../../requirements.txt"])
    assert enclosure.from_outside == ["../../conftest.py", "../../pytest.ini"]
    assert enclosure.left_out == ["token", "../../../requirements.txt"]
    bundle.pack(tmp_path, tmp_path / "sent.zip", enclosure)
    bundle.unpack(tmp_path / "sent.zip", tmp_path / "unpacked")
    project = enclosed.restore(tmp_path / "unpacked", tmp_path / "kept")
    assert project == tmp_path / "kept/libs/a"
    assert sorted(path.name for path in project.iterdir()) == ["alias.py", "empty", "test_a.py"]
    assert (project / "alias.py").is_symlink()
    assert (tmp_path / "kept/conftest.py").is_file()


@pytest.mark.parametrize(
    "layout",
    [
        {"project": ".."},
        {"folders": ["../made"]},
        {"links": {"a": "../.."}},
        {"links": {"a": "..", "a/made": "x"}},
        {"links": {"a": "b/..", "b": "."}},
        {"links": 5},
    ],
)
def test_a_layout_cannot_lead_out_of_the_source(tmp_path, layout):
    (tmp_path / "source").mkdir()
    (tmp_path / "source.json").write_text(json.dumps(layout))
    with pytest.raises(UsageError, match="pack"):
        enclosed.restore(tmp_path, tmp_path / "kept")
    assert sorted(path.name for path in tmp_path.iterdir() if path.name != "kept") == ["source", "source.json"]
