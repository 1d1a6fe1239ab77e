"""Connects the Dealer to xdist. After a crash it hands out again exactly the tests that never started."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

import pytest

from ..processes.context import ProcessContext
from ..processes.journal import JournalReader
from ..processes.records import Collected, Finished, IdsDiffer, Record, Started
from ..scheduling.dealer import HELD_BY_A_WORKER, Dealer
from .selection import choose_tests

_IDS_SHOWN = 10


class _WorkerTests:
    """What one worker has collected. xdist speaks of a test by its position in that list."""

    def __init__(self, collected: Collected) -> None:
        self.collected = collected
        self.position_by_test = {test: position for position, test in enumerate(collected.tests)}


class Scheduler:
    """The public methods are those of xdist's `Scheduling` protocol."""

    def __init__(self, config: pytest.Config, context: ProcessContext, worker_count: int) -> None:
        self.config = config  # xdist's own schedulers have it, and plugins read it after a crash
        self.nodes: list[Any] = []
        self._context = context
        self._worker_count = worker_count
        self._tests: dict[Any, _WorkerTests] = {}
        self._reference = Collected(())
        self._dealer = Dealer([], {}, {})
        self._has_started = False

    @property
    def collection_is_completed(self) -> bool:
        return self._has_started or len(self._tests) >= self._worker_count

    @property
    def tests_finished(self) -> bool:
        return self._has_started and self._dealer.has_dealt_for_good

    @property
    def has_pending(self) -> bool:
        return self._dealer.has_pending

    def add_node(self, node: Any) -> None:
        self.nodes.append(node)

    def add_node_collection(self, node: Any, collection: Sequence[str], group_names: object = None) -> None:
        # From the worker's journal, which has the ids of our rows, and the groups.
        for record in self._records_of(node):
            if isinstance(record, Collected):
                self._tests[node] = _WorkerTests(record)
        if self._has_started:
            self._admit(node)

    def schedule(self) -> None:
        if not self._has_started:
            self._start()
        self._feed_all()

    def mark_test_complete(self, node: Any, item_index: int, duration: float = 0) -> None:
        self._dealer.complete(_name(node), self._tests[node].collected.tests[item_index])
        self._feed_all()

    def mark_test_pending(self, item: str) -> None:
        self._dealer.put_first([item])

    def remove_pending_tests_from_node(self, node: Any, indices: Sequence[int]) -> None:
        tests = self._tests[node].collected.tests
        self._dealer.take_back(_name(node), [tests[index] for index in indices])
        self._feed_all()

    def remove_node(self, node: Any) -> str | None:
        """Forget a worker, and return the test in which it died, if any."""
        if node not in self.nodes:
            raise KeyError(node)  # as xdist expects
        self.nodes.remove(node)
        self._tests.pop(node, None)
        unfinished = self._dealer.remove_worker(_name(node))
        if not unfinished:
            return None
        started, running = set(), None
        for record in self._records_of(node):
            if isinstance(record, Started):
                started.add(record.test)
                running = record.test
            elif isinstance(record, Finished):
                running = None
        self._dealer.put_first(test for test in unfinished if test not in started)
        return running

    def _start(self) -> None:
        self._has_started = True
        self._reference = next(iter(self._tests.values())).collected
        groups = self._reference.groups
        if self._context.round.is_retry:  # there is a worker for each test
            groups = {}
        tests = choose_tests(self._context, self.config, self._reference)
        self._dealer = Dealer(tests, groups, self._context.folder.job.durations)
        for node in self._tests:
            self._admit(node)

    def _admit(self, node: Any) -> None:
        self._dealer.add_worker(_name(node))
        reference, own = set(self._reference.tests), set(self._tests[node].collected.tests)
        if reference != own:
            only_in_one = tuple(sorted(reference - own)[:_IDS_SHOWN])
            only_in_another = tuple(sorted(own - reference)[:_IDS_SHOWN])
            self._context.journal.write(IdsDiffer(only_in_one, only_in_another))

    def _feed_all(self) -> None:
        nodes = [node for node in self._tests if not node.shutting_down]
        for depth in range(1, HELD_BY_A_WORKER + 1):  # every worker gets a test before any gets two
            for node in nodes:
                self._feed(node, depth)
        if any(self._dealer.is_short_of_tests(_name(node)) for node in nodes):
            self._recall_tests()

    def _feed(self, node: Any, depth: int) -> None:
        position_by_test = self._tests[node].position_by_test
        while tests := self._dealer.deal(_name(node), depth):
            positions = []
            for test in tests:
                if test in position_by_test:
                    positions.append(position_by_test[test])
                else:  # its id differs between the workers, which has been reported
                    self._dealer.complete(_name(node), test)
            with contextlib.suppress(OSError):  # the worker has just died, and remove_node will follow
                node.send_runtest_some(positions)

    def _recall_tests(self) -> None:
        recall = self._dealer.recall()
        if recall is None:
            return
        for node, tests in self._tests.items():
            if _name(node) == recall.worker:
                with contextlib.suppress(OSError):
                    node.send_steal([tests.position_by_test[test] for test in recall.tests])

    def _records_of(self, node: Any) -> list[Record]:
        return JournalReader(self._context.stem.with_name(f"{_name(node)}.link")).new_records()


def _name(node: Any) -> str:
    return str(node.gateway.id)
