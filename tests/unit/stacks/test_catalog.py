"""From a reference and a config to a stack."""

import pytest

from torchmatrix._base.errors import UsageError
from torchmatrix._options.load import load
from torchmatrix._stacks import catalog
from torchmatrix._stacks.lockfile import Lock, Pin

SOURCE = f"name = 'xformers'\ngit = 'https://example.org/x.git'\ncommit = '{'a' * 40}'\n"


@pytest.fixture
def get(tmp_path, monkeypatch):
    monkeypatch.delenv("TORCHMATRIX_BASE_IMAGE", raising=False)

    def get_stack(reference, config=""):
        (tmp_path / "torchmatrix.toml").write_text(config)
        return catalog.get(reference, load(tmp_path))

    return get_stack


@pytest.mark.parametrize(
    ("reference", "build", "index", "requirement"),
    [
        ("cuda@2.11", "cu130", "pypi", "torch==2.11.0"),
        ("cuda@2.11.0+cu128", "cu128", "cu128", "torch==2.11.0+cu128"),
        ("cuda@2.16.0.dev20261201", "cu132", "nightly/cu132", "torch==2.16.0.dev20261201+cu132"),
        ("rocm@2.10.0", "rocm7.1", "rocm7.1", "torch==2.10.0+rocm7.1"),
        ("cpu@2.11.0+xpu", "xpu", "xpu", "torch==2.11.0+xpu"),
    ],
)
def test_a_release_picks_its_build_and_index(get, reference, build, index, requirement):
    stack = get(reference)
    assert (stack.build, stack.index, stack.requirements[0], stack.release_was_chosen) == (
        build,
        index,
        requirement,
        True,
    )


def test_a_stack_takes_what_it_does_not_set_from_the_one_that_it_extends(get):
    config = "[stack.old]\nextends = 'cuda'\ntorch = '2.9.1'\nindex = 'test/cu126'\n"
    stack = get("mine", config + "[stack.mine]\nextends = 'old'\npython = '3.13'")
    assert (stack.vendor.name, stack.torch, stack.build, stack.index) == ("cuda", "2.9.1", "cu126", "test/cu126")
    assert (stack.base_image, list(stack.other_pythons)) == ("python:3.13-slim-bookworm", [])


def test_a_lock_file_sets_the_release(get, tmp_path):
    (tmp_path / "theirs.txt").write_text(Lock([Pin("torch", "2.9.1+cu128", ["0" * 64])]).render())
    stack = get("cuda", "[stack.cuda]\nlock = 'theirs.txt'")
    assert (stack.torch, stack.build, stack.lock_file) == ("2.9.1", "cu128", tmp_path / "theirs.txt")


def test_a_package_from_git_takes_the_place_of_its_wheel(get):
    stack = get("rocm", f"[[stack.rocm.source]]\n{SOURCE}archs = ['gfx942']")
    assert (stack.packages, stack.no_xformers) == (["mslk==1.1.0+rocm7.2.26015"], "")


@pytest.mark.parametrize(
    ("reference", "packages"),
    [
        ("cuda@2.11.0", ["xformers==0.0.35", "nvidia-cuda-runtime-cu12==12.8.90"]),
        ("cuda@2.11.0+cu126", ["xformers==0.0.35"]),
        ("rocm@2.11.0+rocm7.2", ["xformers==0.0.36", "mslk==1.1.0+rocm7.2.26015"]),
        ("rocm@2.11.0+rocm7.1", []),
        ("rocm-wsl@2.11.0+rocm7.1", []),
    ],
)
def test_the_shipped_packages_fit_the_build(get, reference, packages):
    stack = get(reference)
    assert (stack.packages, bool(stack.no_xformers)) == (packages, not packages)


def test_only_the_users_own_packages_are_kept_on_another_processor(get):
    stack = get("cuda+extra@on", "[axis.extra]\non = { packages = ['scipy'] }").on("linux-aarch64")
    assert (stack.packages, "linux-aarch64" in stack.no_xformers) == (["scipy"], True)
    assert get("cuda", "[stack.cuda]\npackages = ['xformers']").on("linux-aarch64").packages == ["xformers"]


@pytest.mark.parametrize("reference", ["rocm-wsl", "rocm-wsl@2.15.0"])
def test_wsl_has_a_base_whose_glibc_can_load_amds_library(get, reference):
    assert get(reference).base_image.endswith("-slim-trixie")


def test_a_stack_without_xformers_says_why(get):
    assert get("xpu").no_xformers == "xformers has no XPU code"


@pytest.mark.parametrize(
    ("reference", "config", "complaint"),
    [
        ("cdua", "", "Did you mean `cuda`"),
        ("cuda@new", "", "not a torch release"),
        ("cuda@2.11.0+xpu", "", "cannot drive a cuda device"),
        ("rocm@2.4.0", "", "no index is known"),
        ("a", "[stack.a]\nextends = 'b'\n[stack.b]\nextends = 'a'", "a -> b -> a"),
        ("a", "[stack.a]\npython = '3.12'", "needs `extends`"),
        ("cuda@2.11.0", "[stack.cuda]\nimage = 'ready'", "fixed by its `image`"),
        ("cuda@2.11.0", "[stack.cuda]\nlock = 'theirs.txt'", "fixed by its `lock`"),
        ("cuda", f"[[stack.cuda.source]]\n{SOURCE}", "Name its `archs`"),
    ],
)
def test_a_stack_that_cannot_be_says_why(get, reference, config, complaint):
    with pytest.raises(UsageError, match=complaint):
        get(reference, config)
