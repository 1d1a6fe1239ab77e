"""Pure decisions about a list of tests: their names, their shard and their order."""

from __future__ import annotations

import heapq
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

_SLOW_SECONDS = 1.0


def unique_ids(node_ids: Iterable[str]) -> list[str]:
    """pytest allows two tests to share an id. A row must not."""
    seen: Counter[str] = Counter()
    found = []
    for node_id in node_ids:
        name = node_id
        while name in seen:
            seen[node_id] += 1
            name = f"{node_id} #{seen[node_id]}"
        seen[name] = 1
        found.append(name)
    return found


def units(tests: Iterable[str], groups: Mapping[str, str]) -> list[list[str]]:
    """The tests that must share a worker, in the order of collection."""
    found: dict[tuple[bool, str], list[str]] = {}
    for test in tests:
        found.setdefault((test in groups, groups.get(test, test)), []).append(test)
    return list(found.values())


def shard(all_units: Sequence[list[str]], index: int, count: int, durations: Mapping[str, float]) -> set[str]:
    """The tests of shard `index` (from 1). The answer does not depend on the order of collection."""
    known = sorted(durations[test] for unit in all_units for test in unit if test in durations)
    typical = known[len(known) // 2] if known else 1.0

    def cost(unit: list[str]) -> int:
        return sum(max(1, round(durations.get(test, typical) * 1000)) for test in unit)

    loads = [(0, number) for number in range(1, count + 1)]
    mine: set[str] = set()
    for unit in sorted(all_units, key=lambda unit: (-cost(unit), min(unit))):
        load, number = loads[0]
        heapq.heapreplace(loads, (load + cost(unit), number))
        if number == index:
            mine.update(unit)
    return mine


def longest_first(all_units: Sequence[list[str]], durations: Mapping[str, float]) -> list[list[str]]:
    """Moves slow tests to the front. Quick ones keep their order, and so keep sharing their fixtures."""

    def rank(unit: list[str]) -> float:
        seconds = sum(durations.get(test, 0.0) for test in unit)
        return -seconds if seconds >= _SLOW_SECONDS else 0.0

    return sorted(all_units, key=rank)
