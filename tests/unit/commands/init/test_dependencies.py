import pytest

PROJECT = "[build-system]\nrequires = ['setuptools']\n[project]\nname = 'mylib'\nversion = '1'\n"
EXTRAS = f"{PROJECT}[project.optional-dependencies]\n"
TOX = """
[testenv]
extras = plots
deps =
    -r{toxinidir}/ci/pins.txt
    scipy>=1.11
    torch==1.13.1
    py38: backports.zoneinfo
setenv =
    MYLIB_SEED = 1
    PYTHONPATH = {toxinidir}
commands = python -m pytest {posargs}
"""
NOX = """
import nox
SCIENCE = ["scipy>=1.11"]
def lint(session):
    session.install("ruff")
    session.run("ruff")
def tests(session):
    session.install("-e", ".[plots]", "-r", "ci/pins.txt", *SCIENCE, "--index-url", "https://example.com/simple")
    session.run("pytest", *session.posargs, env={"MYLIB_SEED": "1"})
"""
SETUP = """
raise SystemExit("this must never run")
extras = {}
extras["base"] = ["scipy>=1.11"]
extras["unit_tests"] = extras["base"] + ["pytest"]
setup(name="mylib", extras_require=extras)
"""
FROM_RUNNER = {"extras": ["plots"], "deps": ["-r ci/pins.txt", "scipy>=1.11"], "env": {"MYLIB_SEED": "1"}}
BESIDE_RUNNER = {"pyproject.toml": f"{EXTRAS}plots = ['matplotlib']", "ci/pins.txt": "tabulate"}


@pytest.mark.parametrize(
    ("files", "keys"),
    [
        ({"pyproject.toml": f"{PROJECT}dependencies = ['SciPy']"}, {}),
        ({"pyproject.toml": f"{EXTRAS}test = ['scipy']\ntest-dev = ['ruff']"}, {}),
        ({"pyproject.toml": f"{EXTRAS}test = ['mylib[science]']\nscience = ['scipy']"}, {}),
        ({"pyproject.toml": f"{EXTRAS}dev = ['ruff', 'scipy>=1.11']"}, {"deps": ["scipy>=1.11"]}),
        ({"pyproject.toml": f"{EXTRAS}test = ['pytest<7', 'scipy==1.5']"}, {"extras": [], "deps": ["scipy"]}),
        ({"pyproject.toml": f"{EXTRAS}test = ['pytest~=8.3', 'scipy']"}, {}),
        ({"pyproject.toml": "[dependency-groups]\ndev-test = ['scipy']"}, {"groups": ["dev-test"]}),
        ({"pyproject.toml": "[tool.poetry.group.dev.dependencies]\nscipy = '^1.11'"}, {"deps": ["scipy>=1.11"]}),
        ({"pyproject.toml": "[tool.hatch.envs.default]\ndependencies = ['scipy<2']"}, {"deps": ["scipy<2"]}),
        (
            {"pyproject.toml": "[dependency-groups]\ndev = ['scipy']\n[tool.uv.sources.scipy]\ngit = 'https://x/y'"},
            {"deps": ["scipy @ git+https://x/y"]},
        ),
        ({"setup.py": SETUP}, {"extras": ["unit-tests"]}),
        ({"setup.py": "setup()", "setup.cfg": "[options.extras_require]\nall =\n  scipy<2"}, {"deps": ["scipy<2"]}),
        ({"setup.py": "setup(install_requires=read('requirements.txt'))", "requirements.txt": "scipy"}, {}),
        ({"requirements.txt": "scipy"}, {}),
        (
            {"requirements/_tests.txt": "scipy", "requirements/a_test.txt": "x"},
            {"deps": ["-r requirements/_tests.txt"]},
        ),
        ({"tests/requirements.txt": "\ufeffscipy\r\n"}, {"deps": ["-r tests/requirements.txt"]}),
        ({"requirements-dev.txt": "torch==1.13.1\nscipy==1.5"}, {"deps": ["scipy"]}),
        ({"tests/requirements.txt": "-r absent.txt"}, {"deps": ["scipy"]}),
        ({"docs/requirements.txt": "scipy==1.5"}, {"deps": ["scipy"]}),
        ({"tox.ini": TOX, **BESIDE_RUNNER}, FROM_RUNNER),
        ({"noxfile.py": NOX, **BESIDE_RUNNER}, FROM_RUNNER),
        ({"tox.toml": "[env_run_base]\ndeps = ['scipy<2']\ncommands = [['pytest']]"}, {"deps": ["scipy<2"]}),
    ],
)
def test_a_package_is_taken_from_where_the_project_keeps_it(keys_for, files, keys):
    assert keys_for({"tests/test_a.py": "import scipy\ndef test_a(): pass", **files}) == keys


def test_another_build_of_a_package_provides_its_module(keys_for):
    files = {"tests/test_a.py": "import cv2, onnxruntime", "requirements.txt": "opencv-python\nonnxruntime-gpu"}
    assert keys_for(files) == {}


def test_many_optional_packages_are_named_and_not_installed(proposal_for):
    imports = "".join(f"import feature{number}\n" for number in range(20))
    proposal = proposal_for({"tests/test_a.py": imports, "tests/requirements.txt": "scipy"})
    assert proposal.values["deps"] == ["-r tests/requirements.txt"]
    assert "and 14 more" in proposal.doubts[0]
