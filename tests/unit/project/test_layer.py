"""The real uv resolves these against an index on loopback."""

import json
import subprocess

import pytest

from support.index import Index
from torchmatrix._base.errors import BuildError
from torchmatrix._base.files import digest
from torchmatrix._base.locations import cache_folder
from torchmatrix._base.processes import discard
from torchmatrix._options.load import load
from torchmatrix._project import kept, layer, requirements
from torchmatrix._project.source_builds import Metadata
from torchmatrix._stacks import catalog
from torchmatrix._stacks.lockfile import Lock
from torchmatrix._stacks.resolve import Target
from torchmatrix._stacks.sources import Sources

INSTALLED = {"torch": "2.15.0+cpu", "pytest": "9.0.0", "pytest-xdist": "3.8.0"}
TARGET = Target("3.11")
# A build backend that needs nothing installed.
BACKEND = """
import pathlib
def prepare_metadata_for_build_wheel(folder, config_settings=None):
    info = pathlib.Path(folder, "lib-1.dist-info")
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\\nName: lib\\nVersion: 1\\nRequires-Dist: six\\n")
    return info.name
"""


@pytest.fixture(scope="module")
def pypi(tmp_path_factory):
    index = Index(tmp_path_factory.mktemp("index"))
    releases = ["pytest 9.0.0", "pytest 10.0.0", "pytest-xdist 3.8.0", "six 1.0", "six 2.0", "six 3.0rc1", "torch 9.0"]
    for release in releases:
        index.wheel("simple", *release.split())
    yield index
    index.close()


@pytest.fixture
def resolve(pypi, tmp_path, monkeypatch):
    """Return a function that writes a project's files, and resolves what they require."""
    monkeypatch.setenv("TORCHMATRIX_CACHE_DIR", str(tmp_path / "cache"))
    sources = Sources(index_url=f"{pypi.url}/simple", uv_cache=str(tmp_path / "uv"))

    def resolve(project="project", installed=INSTALLED, **files):
        root = tmp_path / project
        root.mkdir(exist_ok=True)
        for stem, text in files.items():
            (root / f"{stem}.txt").write_text(text)
        stack = catalog.get("cpu", load(root, None, {}))
        wanted = requirements.read(root).wanted(stack.settings, TARGET)
        pins = layer.fit(wanted, installed, stack, TARGET, "", sources, discard, project_root=root).pins
        return {pin.name: pin for pin in pins}

    return resolve


def test_a_nested_file_takes_effect_and_so_does_an_edit_to_it(resolve):
    assert resolve(requirements="-r base.txt", base="six")["six"].version == "2.0"
    assert resolve(base="six\n-c limits.txt", limits="six<2")["six"].version == "1.0"
    assert resolve(limits="six<2; python_version < '3'")["six"].version == "2.0"
    assert resolve(limits="--pre")["six"].version == "3.0rc1"


def test_a_bare_git_url_is_pinned_to_its_commit(resolve, tmp_path):
    source = tmp_path / "lib"
    source.mkdir()
    (source / "backend.py").write_text(BACKEND)
    (source / "pyproject.toml").write_text("[build-system]\nrequires=[]\nbuild-backend='backend'\nbackend-path=['.']")
    for command in ("init", "add .", "-c user.name=T -c user.email=t@example.org commit -m a"):
        subprocess.run(["git", *command.split()], cwd=source, check=True, capture_output=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=source, text=True).strip()
    pins = resolve(requirements=f"git+{source.as_uri()}")
    assert (pins["lib"].url, pins["six"].version) == (f"git+{source.as_uri()}@{commit}", "2.0")


def test_a_package_that_cannot_be_built_here_is_described_by_the_stack(pypi, tmp_path):
    pypi.wheel("simple", "setuptools", "80.0")  # it is empty, so every build fails
    pypi.sdist("simple", "compiled", "1", "import torch", metadata_version="2.1")
    asked = []

    def describe(pins):
        asked.append([(pin.name, len(pin.hashes)) for pin in pins])
        return Metadata("compiled", "1+cpu", ["torch", "six<2; extra == 'old'", "the-project"], ["old"])

    sources = Sources(index_url=f"{pypi.url}/simple", uv_cache=str(tmp_path / "uv"))
    stack = catalog.get("cpu", load(tmp_path, None, {}))
    arguments = (["compiled[old]"], INSTALLED, stack, TARGET, "", sources, discard)
    pins = layer.fit(*arguments, project_root=tmp_path, own_name="The_Project", describe=describe).pins
    assert asked == [[("compiled", 1)]]
    steps = layer.Layer(pins, apt=["cmake"]).steps()
    assert [(Lock(step.pins).versions, step.apt) for step in steps] == [
        ({"compiled": "1"}, ["cmake"]),
        ({"six": "1.0"}, ()),
    ]


def test_the_projects_hashes_are_the_ones_that_the_installer_gets(resolve):
    assert resolve(requirements=f"six==1.0 --hash=sha256:{'a' * 64}")["six"].hashes == ["a" * 64]


def test_pytorchs_index_cannot_swap_torch(resolve):
    assert list(resolve(requirements="--index-url https://download.pytorch.org/whl/cu128\ntorch\nsix")) == ["six"]


@pytest.mark.parametrize("line", ["torch>=9", "torch\n-c limits.txt", "{}/simple/torch/torch-9.0-py3-none-any.whl"])
def test_no_line_changes_the_stacks_torch(resolve, pypi, line):
    with pytest.raises(BuildError, match="torch"):
        resolve(requirements=line.format(pypi.url), limits="torch==9.0")


def test_a_pytest_that_is_newer_than_the_agent_is_not_chosen(resolve):
    assert resolve(installed={"torch": "2.15.0+cpu"})["pytest"].version == "9.0.0"


def test_forgetting_one_project_leaves_the_others_pinned(resolve, pypi, tmp_path):
    pypi.wheel("simple", "moving", "1.0")
    resolve("mine", requirements="moving")
    resolve("theirs", requirements="moving")
    pypi.wheel("simple", "moving", "2.0")
    kept.forget_resolved(tmp_path / "mine")
    assert (resolve("mine")["moving"].version, resolve("theirs")["moving"].version) == ("2.0", "1.0")


def test_what_the_first_release_kept_serves_until_the_project_forgets_it(resolve, pypi, tmp_path):
    key = digest(["six>=1", "pytest>=8", "pytest-xdist>=3.6"], INSTALLED, TARGET, "", f"{pypi.url}/simple")
    kept_file = cache_folder("locks") / f"layer-{key}.json"
    kept_file.write_text(json.dumps([{"name": "six", "version": "1.0", "hashes": [], "section": "tools", "url": ""}]))
    request_count = len(pypi.requests)
    assert resolve(requirements="six >= 1  # for old code")["six"].version == "1.0"
    assert len(pypi.requests) == request_count
    kept.forget_resolved(tmp_path / "project")
    assert (resolve()["six"].version, kept_file.exists()) == ("2.0", True)
