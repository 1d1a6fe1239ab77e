from hypothesis import given
from hypothesis import strategies as st

from support.columns import column
from torchmatrix._results.model import exit_status


@given(
    st.lists(
        st.lists(st.sampled_from(["passed", "skipped", "xfailed", "failed", "crashed", "missing"]), max_size=3),
        max_size=3,
    )
)
def test_green_needs_a_pass_and_nothing_red_or_missing_in_every_column(outcomes):
    columns = [column("cpu", {str(n): outcome for n, outcome in enumerate(own)}) for own in outcomes]
    has_red = any({"failed", "crashed"} & set(own) for own in outcomes)
    is_whole = bool(outcomes) and all("passed" in own and "missing" not in own for own in outcomes)
    assert (exit_status(columns) == 1) == has_red
    assert (exit_status(columns) == 0) == (is_whole and not has_red)
