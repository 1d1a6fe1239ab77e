import math

from hypothesis import given
from hypothesis import strategies as st

from torchmatrix._commands.bisect.search import narrow


@given(st.integers(2, 70), st.data())
def test_the_search_finds_the_tightest_pair(count, data):
    first_bad = data.draw(st.integers(1, count - 1))
    broken = data.draw(st.sets(st.integers(1, count), max_size=10)) - {count - 1}
    asked = []

    def ask(position, _untried):
        asked.append(position)
        if position in broken:
            return "skip"
        if position >= first_bad:
            return "bad"
        return "good"

    last_good = max(set(range(first_bad)) - broken)
    first_testable_bad = min(set(range(first_bad, count)) - broken)
    assert narrow(count, ask) == (last_good, first_testable_bad)
    assert len(asked) == len(set(asked))
    assert broken or len(asked) <= math.ceil(math.log2(count - 1))
