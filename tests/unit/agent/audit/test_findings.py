import pytest

from torchmatrix._agent.audit.clock import AuditClock
from torchmatrix._agent.audit.findings import CannotCheckError, Findings
from torchmatrix._protocol.attempts import Attempt
from torchmatrix._protocol.masking import Masker
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._protocol.suspects import LARGEST_ERROR, Suspect


@pytest.fixture
def findings():
    return Findings(AuditClock(lambda seconds, is_growing: None))


def blame(findings, operator, error):
    findings.add_suspect(operator, "eager", error, lambda: Suspect(operator, "eager", error))


def test_the_worst_suspect_comes_first_and_of_equals_the_earliest(findings):
    for operator, error in [("mm", 3000), ("log", LARGEST_ERROR), ("div", LARGEST_ERROR), ("mm", 3100), ("mm", 90000)]:
        blame(findings, operator, error)
    summary = [(suspect.operator, suspect.error, suspect.calls) for suspect in findings.suspects]
    assert summary == [("log", LARGEST_ERROR, 1), ("div", LARGEST_ERROR, 1), ("mm", 90000, 3)]


def test_an_attempt_keeps_its_outcome_and_loses_the_audits_time(findings):
    findings.clock.seconds = 4.0
    findings.add_checked("aten.mm", 1.23456)
    findings.add_checked("aten.mm", 0.5)
    findings.add_unchecked("aten.rand", CannotCheckError("it draws random numbers"))
    findings.add_unchecked("my.op", ValueError("a secret value"))
    blame(findings, "aten.gelu", 900)
    attempt = findings.add_to(Attempt("t", Outcome.PASSED, duration=5.0, measurements={"peak_memory": 8}))
    assert (attempt.outcome, attempt.duration, len(attempt.suspects)) == (Outcome.PASSED, 1.0, 1)
    assert attempt.measurements == {
        "peak_memory": 8,
        "audit_seconds": 4.0,
        "checked": 2,
        "error:aten.mm": 1.23,
        "unchecked:aten.rand: it draws random numbers": 1,
        "unchecked:my.op: its reference raised ValueError": 1,
    }


def test_a_suspects_text_is_masked_and_its_long_script_stays_whole():
    suspect = Suspect("my.op", "eager", 9, message="hunter22", inputs="key: 'hunter22'", script="x" * 300_000)
    (masked,) = Masker({"KEY": "hunter22"}).attempt(Attempt("t", Outcome.PASSED, suspects=(suspect,))).suspects
    assert (masked.message, masked.inputs, masked.script) == ("***", "key: '***'", suspect.script)
