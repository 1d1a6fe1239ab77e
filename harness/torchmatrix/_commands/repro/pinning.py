"""Resolves a proposal into a lock, giving up as little of it as the indexes demand."""

import re
from dataclasses import replace

from torchmatrix._base.errors import BuildError
from torchmatrix._base.processes import Log
from torchmatrix._commands.repro.proposal import GUESSED, OUT_OF_REACH, Proposal
from torchmatrix._options.load import LoadedConfig
from torchmatrix._stacks import catalog, locks
from torchmatrix._stacks.lockfile import Lock
from torchmatrix._stacks.model import PYPI, Stack
from torchmatrix._stacks.resolve import Target, resolve
from torchmatrix._stacks.sources import Sources


def _attempt(stack: Stack, target: Target, sources: Sources, log: Log) -> Lock:
    if stack.index == "cpu" and (small := locks.small_cpu_lock(stack, target, sources, log, None)):
        return small.lock
    return resolve(stack, target, sources, log)


def _fewest_dropped(proposal: Proposal, stack: Stack, target: Target, sources: Sources, log: Log) -> Lock:
    pins = dict(proposal.pins)
    if stack.index == PYPI:
        pins = {name: version.partition("+")[0] for name, version in pins.items()}
    while True:
        try:
            lock = _attempt(replace(stack, packages=[f"{name}=={pins[name]}" for name in pins]), target, sources, log)
        except BuildError as error:
            # uv's explanation ends with the requirements at fault.
            named = [
                name for name in re.findall(r"you require ([\w.-]+)==", " ".join(str(error).split())) if name in pins
            ]
            named = named or [name for name in re.findall(r"([\w.-]+)==", str(error)) if name in pins]
            if "no solution" not in str(error).lower() or not named:
                raise
            del pins[named[-1]]
        else:
            break
    for name in proposal.pins.keys() - pins.keys():
        instead = f", so {lock.versions[name]} is used" if name in lock.versions else ""
        proposal.say(
            "triton" if "triton" in name else name,
            OUT_OF_REACH,
            f"no wheel of {name} {proposal.pins[name]} fits the rest{instead}",
        )
    return lock


def lock_for(
    proposal: Proposal, stack: Stack, target: Target, config: LoadedConfig, sources: Sources, log: Log
) -> Lock:
    try:
        return _fewest_dropped(proposal, stack, target, sources, log)
    except BuildError:
        usual = catalog.get(f"{proposal.vendor}@{stack.torch}", config)
        if stack.index == PYPI or usual.index != PYPI:
            raise
    lock = _fewest_dropped(proposal, replace(stack, index=PYPI, build=usual.build), target, sources, log)
    if proposal.is_same_torch:
        is_same_build = usual.build == stack.build != "cpu"
        what = "is made from the same source for the same CUDA" if is_same_build else "is another build"
        proposal.say(
            "torch",
            GUESSED if is_same_build else OUT_OF_REACH,
            f"the {stack.index} index did not give {stack.torch}. PyPI's wheel is used, which {what}.",
        )
        proposal.is_same_torch = is_same_build
    return lock
