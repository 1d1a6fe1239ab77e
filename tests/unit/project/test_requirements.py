from types import SimpleNamespace

import pytest

from torchmatrix._base.errors import UsageError
from torchmatrix._project import requirements
from torchmatrix._project.version import version_from
from torchmatrix._stacks.resolve import Target

TARGET = Target("3.11")
PYPROJECT = """
[project]
name = "My_Lib"
dependencies = ["six", "tomli; python_version < '3.11'"]
[project.optional-dependencies]
test = ["my-lib[plots]", "hypothesis"]
plots = ["pillow", "my-lib[test]"]
docs = ["sphinx"]
[dependency-groups]
tests = ["pytest-cov"]
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "pyproject.toml").write_text(PYPROJECT)
    return requirements.read(tmp_path)


def settings(extras=None, deps=()):
    return SimpleNamespace(extras=extras, groups=None, deps=deps)


def test_the_usual_extras_and_groups_are_taken_and_markers_are_settled(project):
    assert project.wanted(settings(), TARGET) == ["hypothesis", "pillow", "pytest-cov", "six"]


@pytest.mark.parametrize("line", ["my-lib[docs]", "-e .[docs]"])
def test_deps_may_name_an_extra_of_the_project(project, line):
    wanted = project.wanted(settings([], [line]), TARGET)
    assert "sphinx" in wanted
    assert "my-lib[docs]" not in wanted


def test_a_mistyped_extra_gets_a_hint(project):
    with pytest.raises(UsageError, match="Did you mean `plots`"):
        project.wanted(settings(["plot"]), TARGET)


def test_the_extra_that_provides_a_module_is_found(project):
    assert (project.extra_providing("PIL", TARGET), project.extra_providing("scipy", TARGET)) == ("plots", "")


@pytest.mark.parametrize(
    ("description", "version"),
    [("", "0.1.dev0"), ("v1.2.3-0-gabc\n", "1.2.3"), ("lib-1.2rc1-4-gabc\n", "1.2rc2.dev4+gabc")],
)
def test_a_version_follows_from_gits_description(description, version):
    assert version_from(description) == version
