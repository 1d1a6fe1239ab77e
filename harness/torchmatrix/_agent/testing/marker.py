"""The `torchmatrix` marker, with which a test says what it needs."""

from __future__ import annotations

from dataclasses import dataclass

import pytest

from ..processes.records import Round
from ..scheduling.resources import GIB


@dataclass(frozen=True)
class Needs:
    alone: bool = False
    gpus: int = 0
    memory_gib: float = 0

    def unmet_in(self, current_round: Round) -> str:
        """Return the reason to skip the test in this column, or nothing."""
        if self.gpus > current_round.gpus:
            return f"needs {self.gpus} GPUs, and this column has {current_round.gpus}"
        if self.memory_gib * GIB > current_round.memory:
            return f"needs {self.memory_gib} GiB, and the device has {current_round.memory / GIB:.0f}"
        return ""

    def runs_alone_in(self, current_round: Round) -> bool:
        has_needs = self.alone or self.gpus > 0 or self.memory_gib > 0
        return has_needs and not self.unmet_in(current_round)


def needs_of(item: pytest.Item) -> Needs:
    mark = item.get_closest_marker("torchmatrix")
    if mark is None:
        return Needs()
    has_unknown_keyword = not mark.kwargs.keys() <= {"alone", "gpus", "memory_gib"}
    has_only_numbers = all(isinstance(value, (int, float)) for value in mark.kwargs.values())
    if mark.args or has_unknown_keyword or not has_only_numbers:
        raise pytest.UsageError(f"{item.nodeid}: the torchmatrix marker takes only alone=True, gpus=N and memory_gib=N")
    return Needs(**mark.kwargs)
