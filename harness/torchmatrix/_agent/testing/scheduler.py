"""The xdist scheduler. It makes the plan, and after a crash hands out again exactly the tests that never started."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Sequence
from typing import Any

from ..._protocol.job import Record
from ..._protocol.journal import Tail
from ..roles import Seat
from ..scheduling import planning

_LARGEST_CHUNK = 32
_IDS_SHOWN = 10


class Scheduler:
    def __init__(self, config: Any, seat: Seat) -> None:
        self.config = config  # xdist's own schedulers have it, and plugins read it after a crash
        self._seat = seat
        self._round = seat.load_round()
        self._assigned: dict[Any, list[str]] = {}
        self._collections: dict[Any, list[str]] = {}
        self._positions: dict[Any, dict[str, int]] = {}
        self._reference: list[str] | None = None
        self._queue: deque[list[str]] = deque()
        self._served = 0

    @property
    def nodes(self) -> list[Any]:
        return list(self._assigned)

    @property
    def collection_is_completed(self) -> bool:
        return self._reference is not None or len(self._collections) >= len(self._round.bindings)

    @property
    def tests_finished(self) -> bool:
        return self._reference is not None and not self._queue

    @property
    def has_pending(self) -> bool:
        return bool(self._queue) or any(self._assigned.values())

    def add_node(self, node: Any) -> None:
        self._assigned[node] = []

    def add_node_collection(self, node: Any, collection: Sequence[str], group_names: object = None) -> None:
        # The worker's own list, because older xdist releases append group names to the ids that they send.
        self._collections[node] = self._records(node, "collection")[0]["tests"]
        self._positions[node] = {test: index for index, test in enumerate(self._collections[node])}
        if self._reference is not None:
            self._compare(node)

    def schedule(self) -> None:
        if self._reference is None:
            first = next(iter(self._collections))
            self._reference = self._collections[first]
            for node in self._collections:
                self._compare(node)
            self._fill_queue(self._records(first, "collection")[0])
        for depth in (1, 2):  # every worker gets a test before any gets two
            for node in self._collections:
                self._feed(node, depth)

    def mark_test_complete(self, node: Any, item_index: int, duration: float = 0) -> None:
        self._assigned[node].remove(self._collections[node][item_index])
        self._feed(node, 2)

    def mark_test_pending(self, item: str) -> None:
        self._queue.appendleft([item])

    def remove_pending_tests_from_node(self, node: Any, indices: Sequence[int]) -> None:
        """Only schedulers that steal work are asked this."""

    def remove_node(self, node: Any) -> str | None:
        assigned = self._assigned.pop(node)
        self._collections.pop(node, None)
        self._positions.pop(node, None)
        if not assigned:
            return None
        started = {record["id"] for record in self._records(node, "start")}
        finished = {record["id"] for record in self._records(node, "result")}
        if waiting := [test for test in assigned if test not in started]:
            self._queue.appendleft(waiting)
        return next((test for test in assigned if test in started and test not in finished), None)

    def _records(self, node: Any, kind: str) -> list[Record]:
        journal = self._seat.stem.with_name(f"{node.gateway.id}.link")
        return [record for record in Tail(journal).records() if record["kind"] == kind]

    def _compare(self, node: Any) -> None:
        reference, other = set(self._reference or ()), set(self._collections[node])
        if reference != other:
            self._seat.journal.write(
                "mismatch", first=sorted(reference - other)[:_IDS_SHOWN], second=sorted(other - reference)[:_IDS_SHOWN]
            )

    def _fill_queue(self, collection: Record) -> None:
        job, tests = self._seat.job, collection["tests"]
        if self._round.select is not None:
            chosen = set(self._round.select)
        else:
            everything = job.only or tests
            index, count = job.shard
            mine = planning.shard(planning.units(everything, collection["groups"]), index, count, job.shard_durations)
            alone = [test for test in collection["alone"] if test in mine]
            self._seat.journal.write(
                "plan",
                tests=[test for test in everything if test in mine],
                elsewhere=[test for test in everything if test not in mine],
                alone=alone,
            )
            chosen = mine.difference(alone)
        groups = {} if self._round.one_test_each else collection["groups"]
        found = planning.units((test for test in tests if test in chosen), groups)
        workers = len(self._round.bindings)
        self._queue.extend(planning.longest_first(found, job.durations) if workers > 1 else found)

    def _feed(self, node: Any, depth: int) -> None:
        """A worker starts a test only once it knows the next one, or knows that there is none."""
        if node.shutting_down or len(self._assigned[node]) >= depth:
            return
        tests: list[str] = []
        wanted = 1 if self._round.one_test_each else max(depth - len(self._assigned[node]), self._chunk())
        while self._queue and len(tests) < wanted:
            tests += [test for test in self._queue.popleft() if test in self._positions[node]]
            if tests and self._seat.job.durations.get(tests[-1], 0) >= 1 and len(self._assigned[node] + tests) >= depth:
                break  # slow tests are dealt one by one
        self._assigned[node] += tests
        with contextlib.suppress(OSError):  # the worker has just died, and remove_node will follow
            node.send_runtest_some([self._positions[node][test] for test in tests])
        if self._round.one_test_each:
            node.shutdown()
            self._served += 1
            if self._served >= len(self._round.bindings):
                self._queue.clear()

    def _chunk(self) -> int:
        return min(_LARGEST_CHUNK, len(self._queue) // (8 * len(self._round.bindings)))
