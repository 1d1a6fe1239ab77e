from torchmatrix._report import audit_words
from torchmatrix._results.analysis.audit import Unchecked


def test_operators_that_share_a_reason_take_one_line():
    entries = [Unchecked(f"aten.rand{number}", "it is random", 10) for number in range(5)]
    entries.insert(2, Unchecked("aten.mode", "it has ties", 1))
    assert audit_words.unchecked_by_reason(entries) == [
        "aten.rand0, aten.rand1, aten.rand2 and 2 more, 50 calls: it is random",
        "aten.mode, 1 call: it has ties",
    ]
