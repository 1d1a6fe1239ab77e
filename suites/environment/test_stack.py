"""Checks that the stack is what it says, and that its parts work together. Most of this needs no GPU."""

from __future__ import annotations

import importlib
import os
import re
import shutil
import sysconfig
from importlib import metadata
from pathlib import Path
from typing import Any

import pytest
import torch

from support.compiling import compiled
from support.settings import VENDOR

_VERSION_ATTRIBUTES = {"rocm": "hip", "xpu": "xpu", "cuda": "cuda"}
_TRITONS = {"cuda": r"(pytorch-)?triton", "rocm": r"(pytorch-)?triton(-rocm)?", "xpu": r"(pytorch-)?triton-xpu"}
_TRITON_BACKENDS = {"cuda": "nvidia", "rocm": "amd", "xpu": "intel"}


def _flavour() -> str:
    """Name the vendor for which this torch was built."""
    for vendor, attribute in _VERSION_ATTRIBUTES.items():
        if getattr(torch.version, attribute, None):
            return vendor
    return "cpu"


def _installed_tritons() -> list[str]:
    """List the installed distributions that provide the package `triton`."""
    names = set()
    for distribution in metadata.distributions():
        name = re.sub(r"[-_.]+", "-", distribution.metadata["Name"]).lower()
        if re.fullmatch(r"(pytorch-)?triton(-rocm|-xpu)?", name):
            names.add(name)
    return sorted(names)


def test_torch_is_the_vendors_build() -> None:
    if VENDOR in ("", "cpu"):
        pytest.skip("every build of torch serves the CPU")
    assert _flavour() == VENDOR.removesuffix("-wsl")


def test_exactly_one_triton_and_it_is_the_vendors() -> None:
    if _flavour() == "cpu":
        pytest.skip("a CPU build of torch has no triton")
    providers = _installed_tritons()
    assert len(providers) == 1, f"these overwrite each other: {providers}"
    assert re.fullmatch(_TRITONS[_flavour()], providers[0])
    assert _TRITON_BACKENDS[_flavour()] in importlib.import_module("triton.backends").backends


def test_compiler_and_python_headers_are_present() -> None:
    assert shutil.which(os.environ.get("CXX", "g++")), "triton and Inductor compile at run time: install g++"
    assert Path(sysconfig.get_paths()["include"], "Python.h").exists(), "install Python's headers (python3-dev)"


def test_matrix_product_matches_the_cpu(device: str) -> None:
    left, right = torch.randint(-8, 8, (2, 64, 64))
    product = left.to(device, torch.float32) @ right.to(device, torch.float32)
    assert torch.equal(product.cpu().long(), left @ right)


def test_numpy_bridge() -> None:
    assert torch.arange(3).numpy().tolist() == [0, 1, 2]


def test_triton_kernel(gpu: str) -> None:
    from environment.kernels import add

    left, right, total = torch.randn(3, 1000, device=gpu)
    add[(8,)](left, right, total, 1000, BLOCK=128)
    assert torch.equal(total, left + right)


def test_compiled_function(device: str) -> None:
    def function(x: Any) -> Any:
        return (x.sin() * x).softmax(-1)

    x = torch.randn(33, 65, device=device)
    torch.testing.assert_close(compiled(function)(x), function(x))
