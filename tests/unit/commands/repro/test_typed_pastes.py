"""Reading what people type by hand, or copy from a terminal, in place of a program's report."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix._base.errors import UsageError
from torchmatrix._commands.repro import describing, paste

FACTS = [("PyTorch", "2.9.1+cu128"), ("triton", "3.5.1"), ("Python", "3.12.3"), ("CUDA", "12.8"), ("Driver", "570.1")]
SYSTEMS = {"Ubuntu 24.04 LTS": "linux", "Windows 11": "windows", "macOS 15.1 (arm64)": "macos", "WSL2": "wsl2"}


def as_bullets(facts, system):
    return "\n".join(["### Setup", f"- {system}", "- RTX 4070 Ti", *(f"- {name} {value}" for name, value in facts)])


def as_one_line(facts, system):
    return ", ".join(["Environment: RTX 4070 Ti", *(f"{name} {value}" for name, value in facts), f"{system}."])


def as_table(facts, system):
    rows = [*facts, ("OS", system), ("GPU", "RTX 4070 Ti (12 GB)")]
    return "\n".join(["| part | value |", "|---|---|", *(f"| **{name}** | `{value}` |" for name, value in rows)])


def with_wide_colons(facts, system):
    rows = [*facts, ("OS", system), ("GPU", "RTX 4070 Ti")]
    return "\n".join(f"{name}\N{FULLWIDTH COLON}{value}" for name, value in rows)


@pytest.mark.parametrize("write", [as_bullets, as_one_line, as_table, with_wide_colons])
@given(st.permutations(FACTS), st.sampled_from(list(SYSTEMS)))
def test_typed_facts_are_read_and_only_packages_are_taken_for_packages(write, facts, system):
    environment = paste.read(write(facts, system))
    assert (environment.torch, environment.python, environment.os) == ("2.9.1+cu128", "3.12", SYSTEMS[system])
    assert (environment.gpus, environment.driver) == (["RTX 4070 Ti"], "570.1")
    assert environment.packages.versions == {"triton": "3.5.1"}


@pytest.mark.parametrize(("gpu", "vendor"), [("RX 7800 XT", "rocm"), ("MI300X", "rocm"), ("Arc B580", "xpu")])
def test_a_typed_gpu_tells_the_vendor_of_a_torch_with_no_tag(gpu, vendor):
    assert paste.read(f"torch 2.9.1, {gpu}").vendor == vendor


@pytest.mark.parametrize(
    "text",
    [
        "torch      2.9.1+cpu",
        ">>> torch.__version__\n'2.9.1+cpu'",
        '$ python -c "import torch; print(torch.__version__)"\n2.9.1+cpu',
        "Name: six\nVersion: 1.17.0\n---\nName: torch\nVersion: 2.9.1+cpu\nSummary: tensors",
        "Requirement already satisfied: torch>=2 in ./env (from mylib) (2.9.1+cpu)",
        "Requirement already satisfied: torch in ./env (2.8.0)\nSuccessfully installed my-lib-1.0 torch-2.9.1+cpu",
        "Installed 2 packages\n - torch==2.8.0\n + torch==2.9.1+cpu\n + six==1.17.0",
    ],
)
def test_a_terminals_text_gives_the_torch_that_is_installed_at_its_end(text):
    assert paste.read(text).torch == "2.9.1+cpu"


def test_condas_export_is_read_with_its_pip_section():
    environment = paste.read(
        "name: mine\ndependencies:\n  - python=3.11.9=h1234567_0\n  - pytorch=2.4.1=py3.11_cuda12.4_cudnn9.1.0_0\n"
        "  - pip:\n      - einops==0.8.0\n"
    )
    assert (environment.torch, environment.index, environment.python) == ("2.4.1", "cu124", "3.11")
    assert environment.packages.versions["einops"] == "0.8.0"
    assert set(environment.packages.conda_builds) == {"python", "torch"}


@pytest.mark.parametrize(
    "text", ["PyTorch 2.9.1 is slow, and torch 2.8.0 is not", "| torch | 2.8.0 | 2.9.1 |", "- pytorch=2.4.1"]
)
def test_prose_a_comparison_and_a_wish_are_refused(text):
    with pytest.raises(UsageError, match="not as the one that is installed"):
        paste.read(text)


def test_an_indexs_folder_is_no_mention_of_a_version():
    with pytest.raises(UsageError, match="The version of torch is missing"):
        paste.read("pip install torch --index-url https://download.pytorch.org/whl/rocm6.4")


def test_a_vendor_that_is_not_available_is_not_taken():
    assert paste.read("PyTorch version: 2.9.1\nPython version: 3.12\nXPU version: XPU Not Available").vendor == "cuda"


def test_the_other_torch_of_a_text_is_pointed_out():
    environment = paste.read("Fails:\ntorch: 2.9.1+cpu\nPython: 3.12\ntorch==2.9.1\nWorks:\nPyTorch version: 2.8.0+cpu")
    assert "also has torch 2.8.0+cpu." in describing.describe_proposal(environment, [], None)
