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
from torchmatrix._commands.repro.paste import reports

PASTES = Path(__file__).with_name("pastes")
EXPECTED = tomllib.loads((PASTES / "expected.toml").read_text())
PUBLIC_EXPECTED = {}
if SHARED.exists():
    PUBLIC_EXPECTED = json.loads((SHARED / "environments/expected.json").read_text())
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
    environment = read_saved((SHARED / "environments" / name).read_text(), saving)
    for key in PUBLIC_KEYS:
        assert getattr(environment, key) == PUBLIC_EXPECTED[name][key], key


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


@pytest.mark.parametrize("text", ["", "My model is slow with torch 2.1.0", "torch 2.1.0", "numpy==2.1.0\ntorch==2.1"])
def test_prose_and_partial_versions_are_refused(text):
    with pytest.raises(UsageError, match="names no installed torch"):
        paste.read(text)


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
    table = reports.Format("mytool", torch="framework", python=["interpreter"], system=["host"], gpu=["card"])
    monkeypatch.setattr(reports, "FORMATS", [table])
    environment = paste.read("- Host: Windows 11\n- Interpreter: 3.12.1\n- Framework: 2.9.1+xpu (GPU)\n- Card: Test 1")
    assert (environment.format, environment.os, environment.python) == ("mytool", "windows", "3.12")
    assert (environment.torch, environment.backend, environment.gpus) == ("2.9.1+xpu", "xpu", ["Test 1"])
