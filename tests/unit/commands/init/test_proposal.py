import tomllib

from hypothesis import given
from hypothesis import strategies as st

from torchmatrix._commands.init.proposal import Proposal


@given(st.text(), st.lists(st.text()))
def test_any_text_reads_back_and_an_added_line_stays_on_the_top_level(value, items):
    text = Proposal({"deps": items, "env.NAME": value}).as_toml()
    assert tomllib.loads(f"{text}retries = 1") == {"deps": items, "env": {"NAME": value}, "retries": 1}
