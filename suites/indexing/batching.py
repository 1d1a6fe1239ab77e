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
from support import precompiling
from support.settings import TEST_SECONDS


class Batches:
    def __init__(self, items: Sequence[pytest.Item]) -> None:
        # From the count alone, not from the workers: shards on different machines must agree on the groups.
        size = max(1, math.isqrt(len(items)))
        self._rest: dict[pytest.Item, Sequence[pytest.Item]] = {}
        for start in range(0, len(items), size):
            batch = items[start : start + size]
            for place, item in enumerate(batch):
                item.add_marker(pytest.mark.xdist_group(f"indexing-{start}"))
                self._rest[item] = batch[place:]
        if items:
            precompiling.prepare()
        self._is_first_case = True
        self._is_stalling = False
        self._next: pytest.Item | None = None

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, nextitem: pytest.Item | None) -> None:
        self._next = nextitem

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        if item not in self._rest:
            return
        # The first case starts Inductor up, which takes seconds, and so spares that to every fork.
        was_first, self._is_first_case = self._is_first_case, False
        rest = self._rest[item]
        # A retry, or a rerun of scattered failures, is not followed by its neighbour.
        if was_first or self._is_stalling or list(rest[1:2]) != [self._next]:
            return
        if wanted := [Check(program, "cpu").rehearse for program in map(_program, rest) if _claim(program)]:
            self._is_stalling = not precompiling.rehearse(wanted, TEST_SECONDS / 2)


def _program(item: Any) -> programs.Program:
    return programs.program(*item.callspec.params["case"])


def _claim(program: programs.Program) -> bool:
    """True once for each compile cache."""
    name = hashlib.sha256(f"{program} {torch.get_num_threads()}".encode()).hexdigest()
    try:
        Path(os.environ["TORCHINDUCTOR_CACHE_DIR"], "rehearsed", name).mkdir(parents=True)
    except OSError:
        return False
    return True
