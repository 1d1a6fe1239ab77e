import tempfile
from pathlib import Path

from _pytest.config.findpaths import determine_setup
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix._project.pytest_config import find_config

FILES = [
    ("pytest.toml", "[pytest]\npythonpath = ['a']"),
    (".pytest.toml", ""),
    ("pytest.ini", ""),
    (".pytest.ini", "[pytest]\npythonpath =\n  a\n  b"),
    ("pyproject.toml", "[project]"),
    ("pyproject.toml", "[tool.pytest]"),
    ("pyproject.toml", "[tool.pytest]\npythonpath = ['a']"),
    ("pyproject.toml", "[tool.pytest.ini_options]"),
    ("tox.ini", "[tox]"),
    ("tox.ini", "[pytest]"),
    ("setup.cfg", "[metadata]"),
    ("setup.cfg", "[tool:pytest]\npythonpath = a"),
    ("setup.py", ""),
]


@given(st.lists(st.tuples(st.sampled_from(["", "a", "a/b"]), st.sampled_from(FILES)), max_size=5))
def test_the_config_and_the_rootdir_are_those_of_pytest(placed_files):
    with tempfile.TemporaryDirectory() as top:
        project = Path(top, "a/b")
        project.mkdir(parents=True)
        for folder, (name, text) in placed_files:
            Path(top, folder, name).write_text(text)

        rootdir, file, options, _ = determine_setup(
            inifile=None, override_ini=None, args=[], rootdir_cmd_arg=None, invocation_dir=project
        )
        config = find_config(project)
        assert config.rootdir == rootdir
        assert file in (config.file, None)
        assert bool(config.words("pythonpath")) == ("pythonpath" in options)


def test_a_file_that_pytest_cannot_parse_counts_as_its_config(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "tox.ini").write_text("no section")
    assert find_config(tmp_path / "lib").file == tmp_path / "tox.ini"
