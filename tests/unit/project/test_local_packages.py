import shutil

import pytest

from support.index import wheel_bytes
from torchmatrix._base.errors import UsageError
from torchmatrix._options.load import load
from torchmatrix._project import files, local_packages
from torchmatrix._project.requirement_lines import gather
from torchmatrix._stacks.resolve import Target


def package(folder, name, requires=(), extras=""):
    folder.mkdir(parents=True, exist_ok=True)
    table = f"[project]\nname = '{name}'\nversion = '1'\ndependencies = {list(requires)}\n{extras}"
    (folder / "pyproject.toml").write_text(table)
    return folder


@pytest.fixture
def find(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHMATRIX_CACHE_DIR", str(tmp_path / "cache"))
    root = package(tmp_path / "project", "mine")

    def find(*lines):
        project = files.from_folder(root, load(root, None, {}))
        return local_packages.find(gather(lines, root), project, Target("3.11"), describe=None)

    return find


def test_packages_may_name_each_other_and_the_project_by_path(find, tmp_path):
    package(tmp_path / "project/sub", "Inner", ["outer @ file:../../sibling", "mine @ file:.."])
    package(tmp_path / "sibling", "outer", ["six", "inner @ file:../project/sub"])
    local = find("./sub")
    assert (local.names, set(local.requirements)) == (["outer", "inner"], {"setuptools", "six"})
    assert [item.origin for item in local.packages] == [str(tmp_path / "sibling"), ""]


def test_an_extra_may_be_asked_for_by_name(find, tmp_path):
    package(tmp_path / "project/sub", "sub", extras="optional-dependencies = { a = ['sub[b]'], b = ['six'] }")
    assert "six" not in find("./sub").requirements
    assert "six" in find("./sub", "sub[a]").requirements


def test_a_marker_can_switch_a_path_off(find, tmp_path):
    package(tmp_path / "project/sub", "sub")
    assert find("./sub ; python_version < '3.11'").packages == []


def test_an_ignored_wheel_is_carried_and_its_requirements_are_read(find, tmp_path):
    (tmp_path / "project/.gitignore").write_text("*.whl")
    wheel = tmp_path / "project/w-1-py3-none-any.whl"
    wheel.write_bytes(wheel_bytes("w", "1", ["six"], {}))
    local = find(wheel.name)
    assert (local.packages[0].origin, local.requirements) == (str(wheel), ["six"])
    wheel.write_text("cut short")
    with pytest.raises(UsageError, match="not a wheel"):
        find(wheel.name)


@pytest.mark.parametrize("kind", ["gztar", "zip"])
def test_a_source_archive_is_unpacked(find, tmp_path, kind):
    package(tmp_path / "sub-1", "sub", ["six"])
    assert "six" in find(shutil.make_archive(tmp_path / "sent", kind, tmp_path, "sub-1")).requirements


@pytest.mark.parametrize(("line", "is_rebuilt"), [("../sibling", True), ("-e ../sibling", False)])
def test_an_edited_module_repeats_the_build_unless_it_is_editable(find, tmp_path, line, is_rebuilt):
    module = package(tmp_path / "sibling", "sibling") / "sibling/core.py"
    module.parent.mkdir()
    module.write_text("a = 1")
    before = find(line).packages[0].build_key
    module.write_text("a = 2")
    assert (find(line).packages[0].build_key != before) == is_rebuilt
