"""The stack that is proposed for a sender's environment, and what is said of each part."""

from datetime import date
from pathlib import Path

import pytest

from torchmatrix._commands.repro import paste
from torchmatrix._commands.repro.proposal import EXACT, GUESSED, OUT_OF_REACH, propose

PASTES = Path(__file__).with_name("pastes")
NGC_TORCH = "2.7.0a0+7c8ec84dab.nv25.03"
GIT_URL = f"git+https://example.org/x.git@{'a' * 40}"


def proposal_for(text, archs=(), trust=False):
    return propose(paste.read(text), archs=list(archs), trust=trust, today=date(2026, 12, 25))


def statuses(proposal):
    return {part.name: part.status for part in proposal.parts}


@pytest.mark.parametrize(
    ("torch", "status", "nearest"),
    [
        ("2.9.1+cu128", EXACT, "2.9.1+cu128"),
        ("2.9.1", GUESSED, "2.9.1"),
        ("2.16.0.dev20261201+cu130", EXACT, "2.16.0.dev20261201+cu130"),
        ("2.15.0.dev20260801+cu130", OUT_OF_REACH, "2.15.0"),
        ("2.12.0a0+gitaeee308", OUT_OF_REACH, "2.12.0"),
        ("2.9.1+rocm7.2.0.lw.git1234abcd", OUT_OF_REACH, "2.9.1"),
        (NGC_TORCH, OUT_OF_REACH, "2.7.0"),
    ],
)
def test_the_nearest_is_never_passed_off_as_the_same(torch, status, nearest):
    proposal = proposal_for(f"torch=={torch}")
    assert (statuses(proposal)["torch"], proposal.table["torch"]) == (status, nearest)
    assert (proposal.is_same_torch, "image" in proposal.table) == (status != OUT_OF_REACH, False)


@pytest.mark.parametrize(
    ("name", "vendor", "torch", "said"),
    [
        ("cuda-report.md", "cuda", "2.9.1", {"torch": EXACT, "python": EXACT, "triton": EXACT, "xformers": GUESSED}),
        ("rocm-wsl-report.txt", "rocm-wsl", "2.9.1+rocm6.4", {"triton": EXACT, "triton (stray)": OUT_OF_REACH}),
        ("xpu-source-report.txt", "xpu", "2.12.0", {"torch": OUT_OF_REACH, "triton": OUT_OF_REACH}),
        ("macos-report.txt", "cpu", "2.9.0", {"torch": OUT_OF_REACH}),
        ("xformers-info.txt", "cuda", "2.9.1+cu126", {"python": GUESSED, "triton": GUESSED, "xformers": EXACT}),
        ("conda-list.txt", "cuda", "2.4.1+cu121", {"torch": GUESSED, "triton": GUESSED}),
    ],
)
def test_each_part_says_how_close_it_is(name, vendor, torch, said):
    proposal = proposal_for((PASTES / name).read_text())
    assert (proposal.table["extends"], proposal.table["torch"]) == (vendor, torch)
    assert said.items() <= statuses(proposal).items()


def test_a_vendors_image_is_used_with_trust():
    proposal = proposal_for(f"torch=={NGC_TORCH}", trust=True)
    assert proposal.table == {"extends": "cuda", "image": "nvcr.io/nvidia/pytorch:25.03-py3"}


def test_only_what_an_index_can_have_is_pinned():
    proposal = proposal_for("torch==2.9.1+cu128\ntorchvision==0.24.1+cu128\nmine==1.0+g12ab\npip==25.0\nsix==1.16")
    assert proposal.pins == {"torchvision": "0.24.1+cu128", "six": "1.16"}
    assert statuses(proposal)["mine"] == OUT_OF_REACH


def test_condas_system_libraries_are_not_pinned():
    assert proposal_for((PASTES / "conda-list.txt").read_text()).pins == {"triton": "3.0.0"}


@pytest.mark.parametrize(
    ("url", "trust", "archs", "why"),
    [
        (GIT_URL, False, ["sm_90"], "needs --trust"),
        (GIT_URL, True, [], "this machine has none"),
        ("file:///home/me/x.whl", True, ["sm_90"], "no wheel or commit"),
        ("https://me:secret@example.org/x.whl", True, ["sm_90"], "https://***@example.org"),
    ],
)
def test_a_url_that_is_not_used_says_why(url, trust, archs, why):
    proposal = proposal_for(f"torch==2.9.1+cu128\nxformers @ {url}", archs, trust)
    (part,) = [part for part in proposal.parts if part.name == "xformers"]
    assert (part.status, set(proposal.table)) == (OUT_OF_REACH, {"extends", "torch"})
    assert why in part.why


@pytest.mark.parametrize(("host", "status"), [("download.pytorch.org", EXACT), ("example.org", GUESSED)])
def test_a_wheel_whose_url_is_not_used_is_looked_for_by_its_version(host, status):
    proposal = proposal_for(
        f"torch @ https://{host}/torch-2.9.1%2Bcu128-cp312-cp312-linux_x86_64.whl\n"
        f"xformers @ https://{host}/xformers-0.0.33-cp39-abi3-linux_x86_64.whl"
    )
    assert (proposal.table["torch"], proposal.pins) == ("2.9.1+cu128", {"xformers": "0.0.33"})
    assert statuses(proposal)["torch"] == statuses(proposal)["xformers"] == status


def test_trusted_urls_go_into_the_stack():
    wheel = "mine @ https://example.org/mine-1.0-py3-none-any.whl"
    table = proposal_for(f"torch==2.9.1+cu128\nxformers @ {GIT_URL}\n{wheel}", ["sm_90"], trust=True).table
    source = {"name": "xformers", "git": "https://example.org/x.git", "commit": "a" * 40, "archs": ["sm_90"]}
    assert (table["source"], table["deps"]) == ([source], [wheel])
