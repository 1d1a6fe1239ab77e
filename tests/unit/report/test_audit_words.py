from dataclasses import replace

from support.columns import column
from support.findings import audited
from torchmatrix._report import audit_words
from torchmatrix._results.analysis import matrix
from torchmatrix._results.analysis.audit import Unchecked


def test_operators_that_share_a_reason_take_one_line():
    entries = [Unchecked(f"aten.rand{number}", "it is random", 10) for number in range(5)]
    entries.insert(2, Unchecked("aten.mode", "it has ties", 1))
    assert audit_words.unchecked_by_reason(entries) == [
        "aten.rand0, aten.rand1, aten.rand2 and 2 more, 50 calls: it is random",
        "aten.mode, 1 call: it has ties",
    ]


def test_a_known_cause_is_not_given_for_an_unexplained_fault_of_the_same_operator():
    explained = audited("passed", "aten.index_add")
    unexplained = explained._replace(suspects=(replace(explained.suspects[0], cause=""),))
    cells = {"t.py::test_a": explained, "t.py::test_b": unexplained, "t.py::test_c": explained}
    groups = audit_words.suspect_groups(matrix.build([column("cpu", cells)]))
    assert [(bool(group.suspect.cause), len(group.cells)) for group in groups] == [(True, 2), (False, 1)]
