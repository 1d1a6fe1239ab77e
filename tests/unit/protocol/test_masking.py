import pytest
from hypothesis import given
from hypothesis import strategies as st

from torchmatrix._protocol.attempts import Attempt, Failure
from torchmatrix._protocol.masking import Masker
from torchmatrix._protocol.outcome import Outcome


@given(st.text(st.characters(codec=None)), st.text(), st.integers(100, 300))
def test_clean_text_is_encodable_and_free_of_secrets(before, after, limit):
    text = Masker({"TOKEN": "hf_s3cr3t"}).clean(f"{before}hf_s3cr3t{after}", limit)
    assert b"s3cr3t" not in text.encode()
    assert not set(text) & {"\x00", "\x1b", "\r", "\ufffe"}


@pytest.mark.parametrize("spelling", ["a<b c&d/efgh", "a%3Cb%20c%26d%2Fefgh", "a&lt;b c&amp;d/efgh"])
def test_a_quoted_secret_is_masked(spelling):
    assert Masker({"TOKEN": "a<b c&d/efgh"}).hide(f"got {spelling}.") == "got ***."


def test_the_ends_that_pytest_shows_of_a_long_secret_are_masked():
    assert Masker({"TOKEN": "abcdefghijklmnopqrstuvwxyz"}).hide("'abcdefgh...stuvwxyz'") == "'***...***'"


@given(st.sets(st.text("abc", min_size=6, max_size=8), min_size=2, max_size=5))
def test_ids_that_differ_in_a_secret_still_differ(values):
    masker = Masker({f"V{number}": value for number, value in enumerate(values)})
    ids = {masker.test_id(f"test_m[{value}]") for value in values}
    assert len(ids) == len(values)
    assert not any(value in test for value in values for test in ids)


def test_an_outcome_is_never_masked():
    attempt = Attempt("t", Outcome.FAILED, failures=(Failure(Outcome.FAILED, "it failed"),))
    masked = Masker({"STATE": "failed"}).attempt(attempt)
    assert (masked.outcome, masked.failures) == (Outcome.FAILED, (Failure(Outcome.FAILED, "it ***"),))
