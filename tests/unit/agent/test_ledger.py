from torchmatrix._agent.processes.records import Collected, Planned
from torchmatrix._agent.supervisor.ledger import Batch, Ledger
from torchmatrix._protocol.attempts import Attempt, Failure
from torchmatrix._protocol.known import KnownFailure
from torchmatrix._protocol.outcome import Outcome


def ledger_for(tests, groups=None, alone=(), retries=0):
    ledger = Ledger([KnownFailure(("*",), "known", "upstream", sometimes=True)], retries, [])
    ledger.set_plan(Planned(Collected(tuple(tests), groups or {}), tuple(tests), (), tuple(alone)))
    return ledger


def passed(test):
    return Attempt(test, Outcome.PASSED)


def failed(test, message="new"):
    return Attempt(test, Outcome.FAILED, failures=(Failure(Outcome.FAILED, message),))


def test_shared_tests_come_first_then_those_that_run_alone_then_retries():
    ledger = ledger_for("abc", alone="b", retries=1)
    assert ledger.next_batch(2) == Batch(["a", "c"])
    ledger.record(failed("a"), "first")
    ledger.record(failed("c"), "first")
    assert ledger.next_batch(2) == Batch(["b"], is_alone=True)
    ledger.record(passed("b"), "second")
    assert ledger.next_batch(1) == Batch(["a"], is_retry=True)
    assert ledger.record(failed("a"), "third").number == 2
    assert ledger.next_batch(2) == Batch(["c"], is_retry=True)
    ledger.record(passed("c"), "fourth")
    assert (ledger.next_batch(2), ledger.failure_count) == (None, 1)


def test_a_known_failure_is_neither_retried_nor_counted():
    ledger = ledger_for("ab", retries=2)
    ledger.maxfail = 1
    assert ledger.record(failed("a", "known"), "first").outcome is Outcome.XFAILED
    assert ledger.next_batch(1) == Batch(["b"])


def test_a_retry_that_passes_lets_a_stopped_run_go_on():
    ledger = ledger_for("ab", retries=1)
    ledger.maxfail = 1
    ledger.record(failed("a"), "first")
    assert ledger.next_batch(1) == Batch(["a"], is_retry=True)
    ledger.record(passed("a"), "second")
    assert ledger.next_batch(1) == Batch(["b"])


def test_a_second_run_in_the_same_process_clears_no_failure():
    ledger = ledger_for("a")
    ledger.record(failed("a"), "first")
    assert (ledger.record(passed("a"), "first").number, ledger.failure_count) == (1, 1)


def test_a_crowded_test_takes_its_group_along():
    ledger = ledger_for("abc", groups={"a": "pair", "b": "pair"})
    ledger.record(passed("a"), "worker")
    ledger.send_to_run_alone("b", "ran out of memory")
    ledger.record(passed("c"), "worker")
    assert ledger.next_batch(2) == Batch(["a", "b"], is_alone=True)


def test_only_the_last_retry_completes_the_suite():
    ledger = ledger_for("ab", retries=1)
    assert ledger.is_completed_by(ledger.next_batch(1))
    ledger.record(failed("a"), "first")
    ledger.record(failed("b"), "first")
    assert not ledger.is_completed_by(ledger.next_batch(1))
    ledger.record(passed("a"), "second")
    assert ledger.is_completed_by(ledger.next_batch(1))
