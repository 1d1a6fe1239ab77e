"""Resolves a proposal into a lock, giving up as little of it as the indexes demand."""

import re
from collections.abc import Container
from dataclasses import replace

from torchmatrix._base.errors import BuildError
from torchmatrix._base.processes import Log
from torchmatrix._commands.repro.proposal import GUESSED, OUT_OF_REACH, Proposal
from torchmatrix._options.load import LoadedConfig
from torchmatrix._stacks import catalog, cpu_wheel, locks
from torchmatrix._stacks.lockfile import Lock
from torchmatrix._stacks.model import PYPI, Stack
from torchmatrix._stacks.resolve import Target, resolve
from torchmatrix._stacks.sources import Sources
from torchmatrix._vendors import is_triton


def lock_for(
    proposal: Proposal, stack: Stack, target: Target, config: LoadedConfig, sources: Sources, log: Log
) -> Lock:
    """Resolve a proposal, from PyPI if its own index fails. Record in the proposal what had to be given up."""
    try:
        return _resolve_most_pins(proposal, stack, target, sources, log)
    except BuildError:
        usual_stack = catalog.get(f"{proposal.vendor}@{stack.torch}", config)
        if stack.index == PYPI or usual_stack.index != PYPI:
            raise
    pypi_stack = replace(stack, index=PYPI, build=usual_stack.build)
    lock = _resolve_most_pins(proposal, pypi_stack, target, sources, log)
    if proposal.is_same_torch:
        _say_torch_is_from_pypi(proposal, stack, pypi_stack.build)
    return lock


def _say_torch_is_from_pypi(proposal: Proposal, stack: Stack, pypi_build: str) -> None:
    why = f"the {stack.index} index did not give {stack.torch}. PyPI's wheel is used"
    if stack.build == pypi_build and stack.vendor.names.is_on_pypi:
        toolkit = stack.vendor.names.toolkit
        proposal.say("torch", GUESSED, f"{why}, which is made from the same source for the same {toolkit}.")
    else:
        proposal.is_same_torch = False
        proposal.say("torch", OUT_OF_REACH, f"{why}, which is another build.")


def _resolve_most_pins(proposal: Proposal, stack: Stack, target: Target, sources: Sources, log: Log) -> Lock:
    """Resolve the proposal's pins, dropping one at a time those that uv blames."""
    pins = dict(proposal.pins)
    if stack.index == PYPI:  # it has no local tags
        pins = {name: version.partition("+")[0] for name, version in pins.items()}
    lock = None
    while lock is None:
        packages = [f"{name}=={version}" for name, version in pins.items()]
        try:
            lock = _resolve(replace(stack, packages=packages), target, sources, log)
        except BuildError as error:
            blamed = blamed_pin(str(error), pins)
            if blamed is None:
                raise
            del pins[blamed]
    for name in proposal.pins:
        if name not in pins:
            _say_pin_was_dropped(proposal, name, lock)
    return lock


def _resolve(stack: Stack, target: Target, sources: Sources, log: Log) -> Lock:
    if stack.index == cpu_wheel.BUILD and (small := locks.small_cpu_lock(stack, target, sources, log, None)):
        return small.lock
    return resolve(stack, target, sources, log)


def blamed_pin(complaint: str, pins: Container[str]) -> str | None:
    """Return the pin that uv's complaint blames for a conflict. Its explanation ends with the pin at fault."""
    if "no solution" not in complaint.lower():
        return None
    unwrapped = " ".join(complaint.split())
    for pattern in (r"you require ([\w.-]+)==", r"([\w.-]+)=="):
        for name in reversed(re.findall(pattern, unwrapped)):
            if name in pins:
                return str(name)
    return None


def _say_pin_was_dropped(proposal: Proposal, name: str, lock: Lock) -> None:
    why = f"no wheel of {name} {proposal.pins[name]} fits the rest"
    if name in lock.versions:
        why += f", so {lock.versions[name]} is used"
    part = name
    if is_triton(name):
        part = "triton"
    proposal.say(part, OUT_OF_REACH, why)
