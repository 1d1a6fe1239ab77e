"""Chooses the stacks: two releases of torch on the CPU, and on each kind of GPU that this machine has."""

import contextlib
from collections.abc import Sequence

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from torchmatrix._base.errors import BuildError
from torchmatrix._base.locations import bundled
from torchmatrix._commands.init.proposal import Proposal
from torchmatrix._options.load import LoadedConfig
from torchmatrix._stacks import catalog, indexes
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import Target
from torchmatrix._stacks.sources import Sources
from torchmatrix._vendors import CPU
from torchmatrix._vendors.machine import local_machine
from torchmatrix._vendors.model import NoDeviceError


def propose_stacks(allowed: SpecifierSet, pythons: str, config: LoadedConfig, proposal: Proposal) -> None:
    """Choose among the releases of torch, and the Pythons, that the project allows."""
    python = _choose_python(catalog.get(CPU.name, config), pythons, proposal)
    releases = _cpu_releases(allowed, Target(python), config, proposal)
    proposal.extend("stacks", *(f"{CPU.name}@{release}" for release in releases))
    for stack in _stacks_with_a_gpu(config, proposal):
        _choose_python(stack, pythons, proposal)
        proposal.extend("stacks", *_gpu_references(stack.name, releases, proposal))


def _choose_python(stack: Stack, pythons: str, proposal: Proposal) -> str:
    """Return the first Python of a stack that the project allows, and configure it if it is not the default."""
    try:
        allowed = SpecifierSet(pythons)
    except InvalidSpecifier:
        return stack.python
    for python in (stack.python, *stack.other_pythons):
        if not allowed.contains(python) and not allowed.contains(f"{python}.99"):
            continue
        if python != stack.python:
            proposal.values[f"stack.{stack.name}.python"] = python
            proposal.reasons.append(f"The project requires Python {allowed}, so the {stack.name} stack gets {python}.")
        return python
    proposal.doubts.append(f"The project requires Python {allowed}. Set `stack.{stack.name}.python`.")
    return stack.python


def _cpu_releases(allowed: SpecifierSet, target: Target, config: LoadedConfig, proposal: Proposal) -> list[Version]:
    locked = _locked_releases(CPU.name)
    releases = list(allowed.filter(locked))
    if len(releases) < 2:
        releases = _newest_two(releases, _offered_releases(allowed, target, config, proposal))
    if not releases:
        proposal.doubts.append(f"No release is known that meets `torch{allowed}`. Name one in `stacks`.")
        return locked
    names = " and ".join(map(str, releases))
    if allowed:
        proposal.reasons.append(f"The project requires `torch{allowed}`, which allows {names}.")
    else:
        proposal.reasons.append(f"No bound on torch was found, so {names} are taken, whose locks are shipped.")
    return releases


def _newest_two(locked: Sequence[Version], offered: Sequence[Version]) -> list[Version]:
    """Fill the locked releases up to two, with the last patch of the newest other releases."""
    releases = {version.release[:2]: version for version in locked}
    for version in sorted(offered, reverse=True):
        if len(releases) < 2:
            releases.setdefault(version.release[:2], version)
    return sorted(releases.values())


def _offered_releases(allowed: SpecifierSet, target: Target, config: LoadedConfig, proposal: Proposal) -> list[Version]:
    sources = Sources.from_config(config)
    try:
        offers = indexes.offers(indexes.torch_page(sources.index_url), target, sources)
    except BuildError as error:
        proposal.doubts.append(f"Other releases of torch could not be listed: {error}")
        return []
    versions = [Version(offer.version.public) for offer in offers if not offer.version.is_prerelease]
    return list(allowed.filter(versions))


def _locked_releases(name: str) -> list[Version]:
    releases = []
    for path in (bundled("docker") / "locks").glob(f"{name}-[0-9]*.txt"):
        releases.append(Version(path.stem.removeprefix(f"{name}-")))
    return sorted(releases)


def _stacks_with_a_gpu(config: LoadedConfig, proposal: Proposal) -> list[Stack]:
    try:
        machine = local_machine()
    except BuildError as error:
        proposal.doubts.append(f"This machine's GPUs could not be listed: {error}")
        return []
    stacks = []
    for name in catalog.shipped():
        stack = catalog.get(name, config)
        if stack.vendor is not CPU:
            with contextlib.suppress(NoDeviceError):
                stack.vendor.find(machine, stack.wheel)
                stacks.append(stack)
    return stacks


def _gpu_references(name: str, cpu_releases: Sequence[Version], proposal: Proposal) -> list[str]:
    """Take the releases that the CPU has too, so that a verdict can tell a vendor's fault from a release's."""
    releases = [release for release in _locked_releases(name) if release in cpu_releases]
    if releases:
        proposal.reasons.append(f"This machine has a GPU for the {name} stack.")
    else:
        proposal.doubts.append(f"The {name} stack has no lock for these releases. Add `{name}@RELEASE` to `stacks`.")
    return [f"{name}@{release}" for release in releases]
