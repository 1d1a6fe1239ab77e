"""Reading an environment out of a paste, however it was saved."""

import json
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.command import SHARED
from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import decode
from torchmatrix._commands.repro import paste
from torchmatrix._commands.repro.paste import formats

PASTES = Path(__file__).with_name("pastes")
EXPECTED = tomllib.loads((PASTES / "expected.toml").read_text())
PUBLIC_EXPECTED = {}
if SHARED.exists():
    for folder in ("environments", "pastes"):
        for name, labels in json.loads((SHARED / folder / "expected.json").read_text()).items():
            PUBLIC_EXPECTED[f"{folder}/{name}"] = labels
PUBLIC_KEYS = ("vendor", "python", "torch", "channel", "index", "triton", "xformers", "gpus")
KEYS = (*PUBLIC_KEYS, "format", "os", "driver")

REPORT = "PyTorch version: {torch}\nIs debug build: False\n[pip3] torch=={torch}\n[pip3] triton==3.5.1\n"
FORMS = [
    REPORT,
    "my-torch==0.1.0\ntorch=={torch}\ntriton==3.5.1\n",
    "Package  Version\n-------- -------\nmy-torch 0.1.0\ntorch    {torch}\ntriton   3.5.1\n",
    "# Name  Version  Build  Channel\nmy-torch  0.1.0  pypi_0  pypi\ntorch  {torch}  pypi_0  pypi\n"
    "triton  3.5.1  pypi_0  pypi\n",
]
SAVINGS = {
    "as is": lambda text: text.encode(),
    "powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "quoted": lambda text: "".join(f"> > {line}\n" for line in text.splitlines()).encode("utf-8-sig"),
    "in an issue": lambda text: f"It broke after 2.1, see below.\n```text\n{text}\n```\nThanks!".encode(),
    "indented": lambda text: "".join(f"\t  {line}\n" for line in text.splitlines()).encode(),
    "flattened": lambda text: " ".join(text.split()).encode(),
    "spaced out": lambda text: text.replace("\n", "\n\n").replace(" ", "\xa0").encode(),
    "from json": lambda text: json.dumps(f"\n{text}\n").encode(),
}


def read_saved(text, saving):
    return paste.read(decode(SAVINGS[saving](text)))


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", EXPECTED)
def test_own_samples(name, saving):
    environment = read_saved((PASTES / name).read_text(), saving)
    assert {key: getattr(environment, key) for key in KEYS} == {key: EXPECTED[name].get(key) for key in KEYS}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", PUBLIC_EXPECTED)
def test_public_samples(name, saving):
    environment = read_saved((SHARED / name).read_text(), saving)
    labels = PUBLIC_EXPECTED[name]
    assert environment.backend == labels["build_backend"]
    for key in (*PUBLIC_KEYS, "os"):
        assert getattr(environment, key) in [labels[key], *labels.get("also_accept", {}).get(key, [])], key


@given(st.sampled_from(FORMS), st.sampled_from(list(SAVINGS)), st.integers(0, 30))
@pytest.mark.parametrize(("suffix", "channel"), [("", "release"), (".dev20261201", "nightly")])
def test_every_form_survives_every_way_of_saving(suffix, channel, form, saving, minor):
    torch = f"2.{minor}.0{suffix}+cu128"
    environment = read_saved(form.format(torch=torch), saving)
    assert (environment.torch, environment.index, environment.channel) == (torch, "cu128", channel)
    assert environment.triton == {"name": "triton", "version": "3.5.1"}


@given(st.sampled_from(FORMS), st.integers(0, 150), st.text(max_size=30))
def test_a_cut_paste_gives_the_right_release_or_says_what_to_ask_for(form, length, noise):
    try:
        assert paste.read(f"{form.format(torch='2.11.0')[:length]}\n{noise}").torch == "2.11.0"
    except UsageError as error:
        assert "collect_env" in str(error)


@given(st.sampled_from(list(EXPECTED)), st.integers(0, 30), st.integers(0, 30))
def test_any_piece_of_a_paste_gives_its_release_or_says_what_is_missing(name, start, length):
    piece = "\n".join((PASTES / name).read_text().splitlines()[start : start + length])
    try:
        assert paste.read(piece).torch.partition("+")[0] == EXPECTED[name]["torch"].partition("+")[0]
    except UsageError as error:
        assert "missing" in str(error) or "not as the one that is installed" in str(error)


@pytest.mark.parametrize("name", ["cuda-report.md", "rocm-wsl-report.txt", "xpu-source-report.txt"])
def test_the_package_lines_of_collect_env_are_enough(name):
    lines = [f"    {line}" for line in (PASTES / name).read_text().splitlines() if "[pip3]" in line]
    environment = paste.read("\n".join(lines))
    assert (environment.format, environment.triton) == ("collect_env", EXPECTED[name]["triton"])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "no report or package list.*version of torch is missing"),
        ("My model is slow with torch 2.1.0", "mentions torch 2.1.0, but not as the one that is installed"),
        ("pip install torch==2.1.0 numpy==1.26.4", "mentions torch 2.1.0, but not as"),
        ("numpy==2.1.0\ntorch==2.1", "pip_freeze, with: 2 packages.*third number"),
        ("Total VRAM 1 MB\nDevice: cuda:0 Test 1 : native", "comfyui_log, with: Test 1.*torch is missing"),
        ("six==1.0\ntorch @ file:///croot/pytorch_1/work", "whose name has no version"),
    ],
)
def test_a_refusal_says_what_was_found_and_what_is_missing(text, complaint):
    with pytest.raises(UsageError, match=complaint):
        paste.read(text)


@pytest.mark.parametrize("prefix", ["", "[pip3] "])
def test_versions_are_read_from_the_names_of_wheels(prefix):
    environment = paste.read(
        f"{prefix}torch @ https://example.org/torch-2.9.1%2Brocm6.4-cp311-cp311-linux_x86_64.whl#sha256=ab\n"
        f"{prefix}pytorch-triton-rocm @ file:///tmp/pytorch_triton_rocm-3.5.1-cp311-cp311-linux_x86_64.whl\n"
        f"{prefix}xformers @ https://example.org/xformers-0.0.33-cp39-abi3-linux_x86_64.whl?download=1"
    )
    assert (environment.torch, environment.python, environment.vendor) == ("2.9.1+rocm6.4", "3.11", "rocm")
    assert (environment.triton["version"], environment.xformers) == ("3.5.1", {"version": "0.0.33"})


@pytest.mark.parametrize("value", ["", "GPU 0:", " (gfx90a:sramecc+:xnack-)", "GPU 0: (UUID: GPU-1)", "\n1 more thing"])
def test_a_gpu_line_with_no_name_is_no_gpu(value):
    assert paste.read(f"{REPORT.format(torch='2.9.1')}GPU models and configuration: {value}\nCPU:").gpus is None


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("It worked in PyTorch version: 2.8.0\n[pip3] torch==2.9.1", "torch", "2.9.1"),
        ("Total VRAM 1 MB\npytorch version: 2.1.0+abi\nDevice: xpu Intel(R) Test\n" * 2, "gpus", ["Intel(R) Test"]),
        ("Total VRAM 1 MB\npytorch version: 2.9.1+rocm6.4\n/usr/lib/wsl/lib/libdxcore.so", "vendor", "rocm-wsl"),
        ("Total VRAM 1 MB\npytorch version: 2.9.1+cu128\nweb root: D:\\apps\\web", "os", "windows"),
        ("Accelerator: Test A, 8 MiB\nTest B, 4 MiB\nDiffusers version: 1\ntorch==2.9.1", "gpus", ["Test A", "Test B"]),
        ("My setup:\n- OS: Fedora\n- Python: 3.12\n- torch: 2.9.1\n- GPU: Radeon Test", "vendor", "rocm"),
    ],
)
def test_facts_that_stand_in_unusual_places(text, key, value):
    assert getattr(paste.read(text), key) == value


def test_sglangs_module_names_become_package_names():
    versions = paste.read((PASTES / "sglang-rocm.txt").read_text()).packages.versions
    assert versions == {"sglang": "0.9.9", "triton": "3.5.0", "pyzmq": "27.0.0"}


@pytest.mark.parametrize(("listed", "xformers"), [("2.9.1", {"version": "0.0.33"}), ("2.8.0", None)])
def test_a_freeze_of_the_same_torch_fills_in_what_collect_env_omits(listed, xformers):
    text = REPORT.format(torch="2.9.1+cu128") + f"\ntorch=={listed}\nxformers==0.0.33\n"
    assert paste.read(text).xformers == xformers


def test_of_several_reports_the_fullest_of_the_first_torch_is_read():
    summary = "PyTorch version: 2.9.1+cu128\nPython version: 3.12\n"
    text = summary + (PASTES / "cuda-report.md").read_text() + (PASTES / "rocm-wsl-report.txt").read_text()
    environment = paste.read(text)
    assert (environment.vendor, environment.driver) == ("cuda", "570.1")


def test_a_report_from_a_python_without_torch_is_not_taken_for_a_cpu_build():
    environment = paste.read("PyTorch version: N/A\nCUDA used to build PyTorch: N/A\n[pip3] torch==2.9.1\n")
    assert (environment.torch, environment.vendor, environment.index) == ("2.9.1", "cuda", None)


def test_a_format_is_a_table_of_labels(monkeypatch):
    table = formats.Format("mytool", torch="framework", python=["interpreter"], system=["host"], gpu=["card"])
    monkeypatch.setattr(formats, "FORMATS", [table])
    environment = paste.read("- Host: Windows 11\n- Interpreter: 3.12.1\n- Framework: 2.9.1+xpu (GPU)\n- Card: Test 1")
    assert (environment.format, environment.os, environment.python) == ("mytool", "windows", "3.12")
    assert (environment.torch, environment.backend, environment.gpus) == ("2.9.1+xpu", "xpu", ["Test 1"])
