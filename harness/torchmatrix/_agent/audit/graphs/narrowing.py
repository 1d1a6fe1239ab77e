"""Compiles parts of a wrong graph again, to find the step of compiling and the operators that make it wrong."""

from __future__ import annotations

from dataclasses import dataclass, replace
from time import CLOCK_MONOTONIC, clock_gettime
from typing import Any

import torch

from ...compat import torch_compiler, torch_dispatch
from ...compat.torch_compiler import Backend
from ..shrinking import shrink
from . import cutting, judging
from .judging import Verdict
from .program import Program

_SECONDS_FOR_A_GRAPH = 180.0


@dataclass(frozen=True)
class WrongProgram:
    program: Program
    verdict: Verdict
    backend: Backend
    is_reproduced: bool = False  # it was compiled again by itself, and was wrong again


def narrow(whole: WrongProgram) -> WrongProgram:
    """Return the smallest program that is still wrong, with the first of torch's back ends that makes it so."""
    deadline = clock_gettime(CLOCK_MONOTONIC) + _SECONDS_FOR_A_GRAPH
    smallest = whole

    def is_wrong(nodes: list[Any]) -> bool:
        nonlocal smallest
        if clock_gettime(CLOCK_MONOTONIC) > deadline:
            return False
        wrong_part = _compile_part(whole.program, nodes, smallest.backend)
        if wrong_part is None or wrong_part.verdict.drops_a_cast != whole.verdict.drops_a_cast:
            return False
        smallest = wrong_part
        return True

    nodes = cutting.computing_nodes(whole.program)
    with torch_compiler.compiling_unseen():
        # The earlier steps compile in a moment, since they generate no code.
        for name in _earlier_stages(whole.backend):
            if wrong := _compile_part(
                whole.program, nodes, replace(whole.backend, name=name, function=name, options={})
            ):
                smallest = wrong
                break
        shrink(nodes, is_wrong)
        if not smallest.is_reproduced:
            is_wrong(nodes)
    return smallest


def _earlier_stages(backend: Backend) -> list[str]:
    names = list(torch_compiler.STAGES)
    if not backend.is_torchs_own:
        return []
    return names[: names.index(backend.name)]


def _compile_part(whole: Program, nodes: list[Any], backend: Backend) -> WrongProgram | None:
    try:
        program = cutting.extract(whole, nodes, keeps_integers=backend.is_dynamic)
        compiled = torch.compile(
            program.module.forward,
            backend=backend.function,
            dynamic=backend.is_dynamic,
            options=backend.options or None,
        )
        with torch_dispatch.own_kernels(False):
            actual = program.run(compiled)
        verdict = judging.judge(program, actual)
    except Exception:  # this part cannot stand by itself
        return None
    if verdict is None or not verdict.comparison.is_wrong:
        return None
    return WrongProgram(program, verdict, backend, is_reproduced=True)
