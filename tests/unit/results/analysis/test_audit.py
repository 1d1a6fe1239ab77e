from support.columns import column
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._protocol.suspects import Suspect
from torchmatrix._results.analysis import audit
from torchmatrix._results.analysis.rows import line_up

CONVOLUTION = Suspect("aten.convolution", "eager", 4000.0)


def audited(measurements, suspects=(), outcome=Outcome.PASSED):
    return Result(outcome, measurements={"audit_seconds": 0.5, **measurements}, suspects=suspects)


def test_a_suspect_is_set_beside_the_same_test_or_else_the_other_tests_of_each_column():
    columns = [
        column("cuda", {"a": audited({"error:aten.convolution": 4000}, (CONVOLUTION,))}),
        column("cpu", {"a": audited({"error:aten.convolution": 2}), "b": audited({"error:aten.convolution": 9})}),
        column("rocm", {"a": "passed", "b": audited({"error:aten.convolution": 3})}),
        column("xpu", {"a": "passed"}),
    ]
    errors = audit.OperatorErrors(columns, range(4)).elsewhere(CONVOLUTION, line_up(columns)[0], 0)
    assert errors == [(1, 2, True), (2, 3, False), (3, None, False)]


def test_a_compiled_suspect_is_set_only_beside_the_graphs_of_the_same_test():
    suspect = Suspect("aten.amin", "compiled", 1e9)
    columns = [
        column("cpu", {"a": audited({}, (suspect,))}),
        column("cuda", {"a": audited({"error:compiled graph": 0, "error:aten.amin": 5})}),
        column("xpu", {"a": "passed", "b": audited({"error:compiled graph": 1})}),
    ]
    errors = audit.OperatorErrors(columns, range(3)).elsewhere(suspect, line_up(columns)[0], 0)
    assert errors == [(1, 0, True), (2, None, False)]


def test_a_summary_adds_up_what_was_checked_and_lists_what_was_not():
    first = audited({"checked": 10, "unchecked:aten.rand: it is random": 1, "unchecked:my.op: too large": 2})
    second = audited({"checked": 5, "sampled_out": 7, "unchecked:aten.rand: it is random": 4}, (CONVOLUTION,))
    summary = audit.summarize(column("cpu", {"a": first, "b": second, "c": "passed"}))
    unchecked = [("aten.rand", "it is random", 5), ("my.op", "too large", 2)]
    assert summary == audit.AuditSummary(2, 1, 15, 7, unchecked, 1.0)
    assert summary.unchecked_calls == 7
    assert audit.summarize(column("cpu", {"c": "passed"})) is None


def test_only_a_green_cell_passes_with_a_suspect():
    assert audit.passes_with_a_suspect(audited({}, (CONVOLUTION,)))
    assert not audit.passes_with_a_suspect(audited({}))
    assert not audit.passes_with_a_suspect(audited({}, (CONVOLUTION,), Outcome.FAILED))
