"""Takes from a stack's own index the packages that are compiled against its torch, and no others.

The PyTorch index also has old copies of many packages from PyPI, such as requests and torchmetrics.
"""

import re
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchmatrix._base.errors import BuildError
from torchmatrix._project.source_builds import Compiler, Question
from torchmatrix._stacks.lockfile import Pin

COMPANIONS = frozenset({"torchvision", "torchaudio", "torchcodec"})


def compile_with_companions(compiler: Compiler, question: Question) -> list[Pin]:
    """Resolve a question. Ask the vendor's index only for a companion that is needed, which may show only late."""
    if not question.vendor_index:
        return compiler.compile(question)
    absent = COMPANIONS - question.fixed.keys()
    from_vendor = _named_by_project(question, absent)
    while True:
        try:
            pins = compiler.compile(replace(question, from_vendor=sorted(from_vendor)))
        except BuildError as error:  # PyPI may have no companion for this torch
            newly_needed = absent.intersection(re.findall(r"\w+", str(error))) - from_vendor
            if not newly_needed:
                raise
        else:
            newly_needed = absent.intersection(pin.name for pin in pins) - from_vendor
            if not newly_needed:
                return pins
        from_vendor |= newly_needed


def _named_by_project(question: Question, companions: frozenset[str]) -> set[str]:
    """List the companions that the project requires, and what it pins to a build, as in `torchao==0.9+rocm7.2`."""
    names: set[str] = set()
    for requirement in map(Requirement, question.requirements):
        name = canonicalize_name(requirement.name)
        if requirement.url or name in question.fixed:
            continue
        if name in companions or "+" in str(requirement.specifier):
            names.add(name)
    return names
