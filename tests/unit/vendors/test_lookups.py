"""What the rest of the code asks of all vendors at once."""

import re

import pytest

from torchmatrix import _vendors as vendors
from torchmatrix._stacks import catalog


def test_vendors_come_in_the_order_of_their_folders_and_each_has_a_stack():
    assert list(vendors.VENDORS) == ["cpu", "cuda", "rocm", "rocm-wsl", "xpu"]
    assert {name: entry["vendor"] for name, entry in catalog.shipped().items()} == {n: n for n in vendors.VENDORS}


def test_device_words():
    assert sorted(vendors.gpu_words()) == ["cuda", "hip", "rocm", "xpu"]
    assert vendors.device_words() == [*vendors.gpu_words(), "cpu"]


@pytest.mark.parametrize(
    ("package", "is_triton", "is_part_of_torch"),
    [
        ("triton", True, True),
        ("pytorch-triton", True, True),
        ("pytorch-triton-rocm", True, True),
        ("triton-xpu", True, True),
        ("triton-windows", True, True),
        ("triton-kernels", False, True),
        ("tritonclient", False, False),
        ("torch", False, True),
        ("torchvision", False, False),
        ("nvidia-cublas-cu12", False, True),
        ("nvidia-ml-py", False, False),
        ("rocm-sdk-core", False, True),
        ("onemkl-sycl-blas", False, True),
        ("numpy", False, False),
    ],
)
def test_package_names(package, is_triton, is_part_of_torch):
    assert vendors.is_triton(package) == is_triton
    assert bool(re.fullmatch(vendors.triton_pattern(), package)) == is_triton
    assert vendors.is_part_of_torch(package) == is_part_of_torch


@pytest.mark.parametrize(
    ("build", "name"),
    [("cu128", "cuda"), ("rocm7.2.0.lw.git7e1940d4", "rocm"), ("xpu", "xpu"), ("cpu.cxx11.abi", "cpu")],
)
def test_a_build_tag_names_its_vendor(build, name):
    assert vendors.vendor_of_build(build).name == name


@pytest.mark.parametrize("build", ["", "custom", "git1234567"])
def test_other_tags_name_no_vendor(build):
    assert vendors.vendor_of_build(build) is None


@pytest.mark.parametrize(
    ("flavour", "system", "name"),
    [("rocm", "wsl2", "rocm-wsl"), ("rocm", None, "rocm"), ("cuda", "wsl2", "cuda"), ("cpu", "macos", "cpu")],
)
def test_the_operating_system_picks_among_the_vendors_of_a_flavour(flavour, system, name):
    assert vendors.vendor_for(flavour, system).name == name


@pytest.mark.parametrize(
    ("message", "advice"),
    [
        ("CUDA error: no kernel image is available for execution", "no kernels"),
        ("HIP error: invalid device function", "no kernels"),
        ("Memory access fault by GPU node-1", "A kernel faulted"),
        ("UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY", "Lower --workers"),
        ("libcudart.so.12: cannot open shared object file", "linker's path"),
    ],
)
def test_each_vendors_errors_have_advice(message, advice):
    matching = [text for pattern, text in vendors.failure_advice() if re.search(pattern, message)]
    assert advice in matching[0]
