import pytest

from torchmatrix._agent.absent import verdict
from torchmatrix._agent.absent.activity import Activity, Finding, Kind, Stop
from torchmatrix._protocol.attempts import Attempt, Failure
from torchmatrix._protocol.kernels import REACHED_END, Kernel
from torchmatrix._protocol.outcome import Outcome

FITTING = Kernel("add")
OVERSIZED = Kernel("dot", problem="it needs 114688 bytes of shared memory")
LAUNCHED = {FITTING: None}


class OutOfResources(Exception):
    required = 114688


@pytest.mark.parametrize(
    ("error", "test", "kind"),
    [
        (NameError("is_hip"), Activity(LAUNCHED), Kind.OWN_ERROR),
        (AssertionError("assert torch.Size([2]) == (3,)"), Activity(LAUNCHED, has_read_values=True), Kind.OWN_ERROR),
        (AssertionError("assert torch.Size([0]) == (3,)"), Activity(LAUNCHED, has_read_integers=True), Kind.PRETENCE),
        (AssertionError("assert 0.6 < 0.001"), Activity(LAUNCHED), Kind.PRETENCE),
        (NameError("is_hip"), Activity(), Kind.PRETENCE),
        (AssertionError("0.0 > 1"), Activity(LAUNCHED, has_read_values=True), Kind.COMPARISON),
        (ZeroDivisionError(), Activity(LAUNCHED, has_read_values=True), Kind.PRETENCE),
        (TypeError(), Activity(LAUNCHED, has_read_values=True, has_read_integers=True), Kind.PRETENCE),
        (AssertionError("too slow"), Activity(LAUNCHED, pretence="times are made up"), Kind.PRETENCE),
        (RuntimeError("CUDA error: driver version is insufficient"), Activity(LAUNCHED), Kind.PRETENCE),
        (ImportError("libcuda.so.1: cannot open"), Activity(LAUNCHED), Kind.PRETENCE),
        (pytest.fail.Exception("DID NOT RAISE RuntimeError"), Activity(LAUNCHED), Kind.PRETENCE),
    ],
)
def test_only_what_the_card_would_show_is_the_tests_own_error(error, test, kind):
    assert verdict.explain(error, test).kind is kind


def test_a_finding_is_recognised_in_inductors_text():
    finding = Finding(OVERSIZED, OutOfResources())
    error = RuntimeError("No valid triton configs. OutOfResources: out of resource, Required: 114688")
    assert verdict.explain(error, Activity(findings=[finding])).finding is finding


def test_a_config_that_was_passed_over_does_not_explain_a_later_error():
    test = Activity(LAUNCHED, [Finding(OVERSIZED, OutOfResources())], has_read_values=True)
    assert verdict.explain(AssertionError("not close"), test).kind is Kind.COMPARISON


@pytest.mark.parametrize(("is_doubtful", "kind"), [(False, Kind.FINDING), (True, Kind.PRETENCE)])
def test_a_finding_is_recognised_behind_another_error(is_doubtful, kind):
    error = RuntimeError("the wrapper failed")
    error.__context__ = cause = ValueError()
    cause.torchmatrix_finding = Finding(OVERSIZED, cause, is_doubtful)
    assert verdict.explain(error, Activity()).kind is kind


@pytest.mark.parametrize("outcome", [Outcome.PASSED, Outcome.XPASSED, Outcome.FLAKY])
def test_a_test_never_passes(outcome):
    assert verdict.conclude(Attempt("t", outcome), Activity()).outcome is Outcome.SKIPPED
    attempt = verdict.conclude(Attempt("t", outcome), Activity(LAUNCHED, [Finding(OVERSIZED, OutOfResources())]))
    assert (attempt.outcome, attempt.measurements) == (Outcome.FITS, {REACHED_END: 1})
    assert [kernel.is_candidate for kernel in attempt.kernels] == [False, True]


def test_a_test_that_stopped_at_a_comparison_has_not_reached_its_end():
    attempt = verdict.conclude(Attempt("t", Outcome.PASSED), Activity(LAUNCHED, stops=[Stop(Kind.COMPARISON, "Why.")]))
    assert (attempt.outcome, attempt.measurements) == (Outcome.FITS, {})
    assert attempt.skip_reason == "Why."
    assert "later kernels were not checked" in attempt.note


@pytest.mark.parametrize("outcome", [Outcome.TIMEOUT, Outcome.CRASHED])
def test_a_lost_process_is_not_blamed_on_the_test(outcome):
    attempt = verdict.without_blame(Attempt("t", outcome, failures=(Failure(outcome, "how it ended"),)))
    assert attempt.outcome is Outcome.SKIPPED
    assert attempt.skip_reason.endswith("how it ended")


def test_a_test_whose_host_code_read_unknown_integers_says_so():
    attempt = verdict.conclude(Attempt("t", Outcome.PASSED), Activity(LAUNCHED, has_read_integers=True))
    assert attempt.outcome is Outcome.FITS
    assert "may launch other kernels" in attempt.note
