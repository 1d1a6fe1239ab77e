from hypothesis import given
from hypothesis import strategies as st

from torchmatrix._agent.audit.shrinking import shrink


@given(st.integers(0, 990), st.sets(st.integers(0, 9), min_size=1))
def test_culprits_that_lie_close_together_are_all_that_is_left(start, offsets):
    culprits = {start + offset for offset in offsets}
    assert shrink(list(range(1000)), culprits.issubset) == sorted(culprits)


def test_one_culprit_among_a_thousand_takes_few_tries():
    tries = []

    def shows_fault(items):
        tries.append(items)
        return 777 in items

    assert shrink(list(range(1000)), shows_fault) == [777]
    assert len(tries) <= 20


def test_everything_stays_if_no_part_shows_the_fault():
    assert shrink(list(range(9)), lambda items: False) == list(range(9))
