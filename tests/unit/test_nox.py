import tomllib
import warnings

import nox
import nox.registry
import pytest

from support.command import REPOSITORY
from torchmatrix._base.errors import UsageError
from torchmatrix.nox import _flags_of, add_sessions


@pytest.fixture(autouse=True)
def _no_sessions(monkeypatch, working_folder):
    monkeypatch.setattr(nox.registry, "_REGISTRY", {})


def defaults():
    return {name: function.default for name, function in nox.registry.get().items()}


def test_with_no_arguments_every_stack_has_a_session_and_matrix_is_the_default():
    add_sessions()
    others = dict.fromkeys(["cpu", "cuda", "rocm", "rocm-wsl", "xpu", "report"], False)
    assert defaults() == {**others, "matrix": True}


@pytest.mark.parametrize("default", ["cpu", None])
def test_the_stacks_and_the_default_can_be_chosen(default):
    add_sessions(stacks=["cpu", "cuda@2.11.0"], default=default)
    assert defaults() == {"cpu": bool(default), "cuda@2.11.0": False, "matrix": False, "report": False}


@pytest.mark.parametrize(
    ("arguments", "advice"), [({"stacks": "cpu"}, r'stacks=\["cpu"\]'), ({"default": "cdua"}, "Did you mean `cuda`")]
)
def test_bad_arguments(arguments, advice):
    with pytest.raises(SystemExit, match=advice):
        add_sessions(**arguments)


def test_a_users_session_keeps_its_name_whether_it_comes_before_or_after():
    with warnings.catch_warnings(action="error"):
        before = nox.session(name="report")(lambda session: None)
        add_sessions()
        after = nox.session(name="cuda")(lambda session: None)
    assert (nox.registry.get()["report"], nox.registry.get()["cuda"]) == (before, after)
    with pytest.warns(FutureWarning, match="already been registered"):
        nox.session(name="cuda")(lambda session: None)


@pytest.mark.parametrize(
    ("posargs", "ending"),
    [
        (["-k", "a or b"], "a second `--`: nox -s cpu -- -- -k 'a or b'"),
        (["--retries", "1", "tests/test_a.py", "--", "-x"], "nox -s cpu -- --retries 1 -- tests/test_a.py -x"),
        (["cuda"], "as in `nox -s cuda`. `-- --torch V` picks a release."),
        (["--retries"], "expected one argument. See `torchmatrix run --help`."),
    ],
)
def test_misplaced_words_are_shown_their_place(posargs, ending):
    with pytest.raises(UsageError) as refusal:
        _flags_of(posargs, ["cpu"])
    assert str(refusal.value).endswith(ending)


def test_our_noxfiles_header_has_the_projects_dependencies():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    header = nox.project.load_toml(REPOSITORY / "noxfile.py")
    assert header == {"requires-python": project["requires-python"], "dependencies": project["dependencies"]}
