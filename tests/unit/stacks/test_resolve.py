"""The real uv resolves these against stand-ins for PyPI and the PyTorch index."""

import pytest

from support.index import Index
from torchmatrix._base.processes import discard
from torchmatrix._options.load import load
from torchmatrix._stacks import catalog
from torchmatrix._stacks.resolve import resolve
from torchmatrix._stacks.sources import Sources
from torchmatrix._stacks.target import Target


@pytest.fixture
def index(tmp_path):
    served = Index(tmp_path / "index")
    for release in ["pytest 9.0.0", "pytest-xdist 3.8.0", "numpy 2.4.6", "numpy 2.6.0rc1", "setuptools 80.0.0"]:
        served.wheel("simple", *release.split())
    yield served
    served.close()


@pytest.fixture
def lock_of(index, tmp_path):
    def resolve_stack(reference, config="", **target):
        (tmp_path / "torchmatrix.toml").write_text(config)
        stack = catalog.get(reference, load(tmp_path))
        sources = Sources(f"{index.url}/simple", f"{index.url}/whl", uv_cache=str(tmp_path / "uv"))
        lock = resolve(stack, Target(stack.python, **target), sources, discard)
        return {pin.name: (pin.version, pin.section) for pin in lock.pins}

    return resolve_stack


def test_setuptools_is_installed_before_the_sdist_that_needs_it(index, lock_of):
    index.torch("whl/rocm10.0", "2.15.0+rocm10.0", ["triton-rocm==3.9.0", "rocm==10.0.*", "setuptools"])
    index.wheel("whl/rocm10.0", "triton-rocm", "3.9.0")
    index.sdist("whl/rocm10.0", "rocm", "10.0.0", "")
    index.wheel("simple", "rocm", "0.1.0")
    pins = lock_of("rocm-wsl@2.15.0")
    assert (pins["setuptools"], pins["rocm"]) == (("80.0.0", "torch"), ("10.0.0", "vendor"))


def test_a_nightly_takes_no_prerelease_that_it_does_not_need(index, lock_of):
    index.torch("whl/nightly/xpu", "2.16.0.dev20261201+xpu", ["triton-xpu==3.9.0.dev1"])
    index.wheel("whl/nightly/xpu", "triton-xpu", "3.9.0.dev1")
    pins = lock_of("xpu@2.16.0.dev20261201")
    assert (pins["numpy"][0], pins["triton-xpu"][0]) == ("2.4.6", "3.9.0.dev1")


@pytest.mark.parametrize("is_on_pypi", [True, False])
def test_the_vendors_index_serves_only_its_own_builds_and_what_pypi_lacks(index, lock_of, is_on_pypi):
    index.torch("whl/cpu", "2.12.0+cpu")
    index.wheel("whl/cpu", "torchao", "0.9+cpu")
    index.wheel("simple", "torchao", "1.0")
    metrics = ("1.0.3", "vendor")
    if is_on_pypi:
        index.wheel("simple", "torchmetrics", "1.8.2")
        metrics = ("1.8.2", "tools")
    pins = lock_of("cpu@2.12.0+cpu", "[stack.cpu]\npackages = ['torchao', 'torchmetrics']")
    assert (pins["torchao"], pins["torchmetrics"], pins["numpy"]) == (
        ("0.9+cpu", "vendor"),
        metrics,
        ("2.4.6", "tools"),
    )


@pytest.mark.parametrize(("config", "numpy"), [("", "2.4.6"), ("[stack.xpu]\npython = '3.12'", "2.5.5")])
def test_a_shipped_stacks_newer_python_brings_no_newer_numpy(index, lock_of, config, numpy):
    index.torch("whl/xpu", "2.14.0+xpu", ["triton-xpu"])
    index.wheel("whl/xpu", "triton-xpu", "3.8.0")
    index.wheel("simple", "numpy", "2.5.5", tag="cp312-cp312-manylinux_2_28_x86_64")
    assert lock_of("xpu@2.14.0", config)["numpy"][0] == numpy


def test_cuda_resolves_on_a_processor_that_xformers_has_no_wheel_for(index, lock_of):
    index.torch("simple", "2.15.0", ["triton", "nvidia-cublas"])
    for name in ("triton", "nvidia-cublas"):
        index.wheel("simple", name, "1")
    index.wheel("simple", "xformers", "0.0.35", tag="py39-none-manylinux_2_28_x86_64")
    assert "xformers" not in lock_of("cuda", platform="linux-aarch64")


def test_cu126_keeps_its_own_cuda_runtime(index, lock_of):
    index.torch("whl/cu126", "2.11.0+cu126", ["triton", "nvidia-cuda-runtime-cu12==12.6.77"])
    for release in ["triton 3.6.0", "xformers 0.0.35", "nvidia-cuda-runtime-cu12 12.6.77"]:
        index.wheel("whl/cu126", *release.split())
    assert lock_of("cuda@2.11.0+cu126")["nvidia-cuda-runtime-cu12"] == ("12.6.77", "vendor")


def test_an_older_glibc_gets_the_wheel_that_it_can_load(index, lock_of):
    index.torch("simple", "2.12.0")
    index.wheel("simple", "numpy", "2.4.7", tag="py3-none-manylinux_2_34_x86_64")
    assert lock_of("cpu@2.12.0", glibc=(2, 28))["numpy"][0] == "2.4.6"
