"""Decides which cases have their C++ built together, and when."""

from __future__ import annotations

import hashlib
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pytest
import torch

from indexing import programs
from indexing.check import Check
from indexing.programs import Program
from support import compat, precompiling
from support.settings import TEST_SECONDS


class Batches:
    """A pytest plugin that precompiles the rest of a batch when a worker reaches one of its cases."""

    def __init__(self, items: Sequence[pytest.Item]) -> None:
        self._rest_of_batch: dict[pytest.Item, Sequence[pytest.Item]] = {}
        self._is_first_case = True
        self._is_switched_off = False
        self._next_item: pytest.Item | None = None
        # From the count alone, not from the workers: shards on different machines must agree on the groups.
        batch_size = max(1, math.isqrt(len(items)))
        for start in range(0, len(items), batch_size):
            batch = items[start : start + batch_size]
            for position, item in enumerate(batch):
                item.add_marker(pytest.mark.xdist_group(f"indexing-{start}"))
                self._rest_of_batch[item] = batch[position:]
        if items:
            precompiling.prepare()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, nextitem: pytest.Item | None) -> None:
        self._next_item = nextitem

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if self._is_switched_off or item not in self._rest_of_batch:
            return
        if self._is_first_case:
            # It runs alone. It starts Inductor up, which takes seconds, and so spares that to every fork.
            self._is_first_case = False
            if reason := compat.reason_batching_cannot_work():
                self._switch_off(reason)
            return
        rest = self._rest_of_batch[item]
        # A retry, or a rerun of scattered failures, is not followed by its neighbour.
        if len(rest) > 1 and rest[1] is self._next_item:
            self._precompile(rest)

    def _precompile(self, items: Sequence[pytest.Item]) -> None:
        compilations = []
        for item in items:
            program = _program_of(item)
            if _claim(program):
                compilations.append(Check(program, "cpu").precompile)
        if not compilations:
            return
        try:
            precompiling.precompile(compilations, TEST_SECONDS / 2)
        except precompiling.PrecompileError as error:
            self._switch_off(str(error))

    def _switch_off(self, reason: str) -> None:
        self._is_switched_off = True
        compat.warn_speed_up_off(
            f"Batching of the indexing suite is off, because {reason}. The cases run as usual, but take longer."
        )


def _program_of(item: Any) -> Program:
    case = item.callspec.params["case"]
    return programs.write_program(case.operator, case.choice)


def _claim(program: Program) -> bool:
    """Mark a program as precompiled in the compile cache. Return False if it was marked before."""
    key = f"{program} {torch.get_num_threads()}"
    digest = hashlib.sha256(key.encode()).hexdigest()
    try:
        Path(os.environ["TORCHINDUCTOR_CACHE_DIR"], "precompiled", digest).mkdir(parents=True)
    except OSError:
        return False
    return True
