"""Giving up as little of a proposal as the resolver demands."""

import pytest

from torchmatrix._base.errors import BuildError
from torchmatrix._commands.repro import pinning
from torchmatrix._commands.repro.proposal import GUESSED, OUT_OF_REACH, Proposal
from torchmatrix._options.load import load
from torchmatrix._stacks import catalog
from torchmatrix._stacks.lockfile import Lock, Pin
from torchmatrix._stacks.resolve import Target
from torchmatrix._stacks.sources import Sources


@pytest.fixture
def lock_for(tmp_path, monkeypatch):
    """Resolve a proposal where only PyPI answers, and it has numpy 2.0 and any version of the rest."""

    def resolve(stack, *_):
        if stack.index != "pypi":
            raise BuildError("Failed to fetch")
        if "numpy==0.1" in stack.packages:
            raise BuildError("No solution found: you require six==1.16 and you\n    require numpy==0.1, so")
        versions = {"numpy": "2.0", **dict(text.split("==") for text in stack.packages)}
        return Lock([Pin(name, version) for name, version in versions.items()])

    def lock(proposal, reference):
        config = load(tmp_path)
        return pinning.lock_for(proposal, catalog.get(reference, config), Target("3.12"), config, Sources(), print)

    monkeypatch.setattr(pinning, "resolve", resolve)
    return lock


def test_only_the_blamed_pin_is_dropped(lock_for):
    proposal = Proposal("cuda", {}, pins={"numpy": "0.1", "six": "1.16", "torchvision": "0.24.1+cu128"})
    assert lock_for(proposal, "cuda@2.9.1").versions == {"numpy": "2.0", "six": "1.16", "torchvision": "0.24.1"}
    assert [part.why for part in proposal.parts] == ["no wheel of numpy 0.1 fits the rest, so 2.0 is used"]


@pytest.mark.parametrize(("build", "status"), [("cu128", GUESSED), ("cu126", OUT_OF_REACH)])
def test_falling_back_to_pypi_is_said(lock_for, build, status):
    proposal = Proposal("cuda", {})
    lock_for(proposal, f"cuda@2.9.1+{build}")
    assert [(part.name, part.status) for part in proposal.parts] == [("torch", status)]
    assert proposal.is_same_torch == (status == GUESSED)


def test_a_vendor_that_is_not_on_pypi_does_not_fall_back(lock_for):
    with pytest.raises(BuildError, match="Failed to fetch"):
        lock_for(Proposal("xpu", {}), "xpu")


@pytest.mark.parametrize(
    ("complaint", "blamed"),
    [
        ("No solution found: because six==1.16 depends on other==2", "six"),
        ("No solution found: you require torch==2.9.1", None),
        ("Failed to fetch six==1.16", None),
    ],
)
def test_a_pin_is_blamed_only_for_a_conflict_that_names_it(complaint, blamed):
    assert pinning.blamed_pin(complaint, {"six"}) == blamed
