from hypothesis import given
from hypothesis import strategies as st

from support import covering
from support.covering import Design

AXES = {"colour": ("grey", "red", "blue"), "size": ("small", "large"), "shape": ("ball", "cube", "cone")}


def make_axes(sizes):
    axes = {}
    for number, size in enumerate(sizes):
        axes[f"axis{number}"] = [f"value{number}.{position}" for position in range(size)]
    return axes


def is_covered(combination, cases):
    return any(combination <= set(case.items()) for case in cases)


def always_valid(_case):
    return True


random_axes = st.lists(st.integers(2, 4), min_size=2, max_size=5).map(make_axes)
seeds = st.integers().map(str)


def test_a_label_names_the_unusual_values_in_the_order_of_the_axes():
    assert covering.label({"shape": "cone", "size": "small", "colour": "red"}, AXES) == "red-cone"
    assert covering.label(covering.plain_choice(AXES), AXES) == "plain"


def test_pairs_leave_out_plain_values():
    labels = {"-".join(sorted(dict(pair).values())) for pair in covering.pairs(AXES)}
    assert labels == {
        *("large-red", "blue-large", "cube-large", "cone-large"),
        *("cube-red", "cone-red", "blue-cube", "blue-cone"),
    }


@given(random_axes, seeds, st.integers(2, 4))
def test_every_pair_is_covered_by_cases_that_stay_simple(axes, seed, most_unusual):
    pairs = list(covering.pairs(axes))
    cases = Design(axes, seed, most_unusual).cover(pairs, always_valid)
    assert all(is_covered(pair, cases) for pair in pairs)
    assert all(len(covering.unusual_values(case, axes)) <= most_unusual for case in cases)
    assert cases == Design(axes, seed, most_unusual).cover(pairs, always_valid)


@given(seeds)
def test_only_what_no_valid_case_can_hold_is_left_out(seed):
    def is_valid(case):
        return (case["colour"], case["shape"]) != ("red", "cube")

    cases = Design(AXES, seed, most_unusual=3).cover(covering.pairs(AXES), is_valid)
    assert all(map(is_valid, cases))
    left_out = [dict(pair) for pair in covering.pairs(AXES) if not is_covered(pair, cases)]
    assert left_out == [{"colour": "red", "shape": "cube"}]


def test_a_value_gets_the_partner_that_it_needs_from_an_enabling_axis():
    def is_valid(case):
        return case["size"] == "large"

    cone = [frozenset({("shape", "cone")})]
    assert Design(AXES, "seed", most_unusual=3).cover(cone, is_valid) == []
    cases = Design(AXES, "seed", most_unusual=3, enabling=["size"]).cover(cone, is_valid)
    assert cases == [{"colour": "grey", "size": "large", "shape": "cone"}]


@given(seeds)
def test_a_case_that_may_end_early_does_not_count_for_its_other_values(seed):
    cases = Design(AXES, seed, most_unusual=3, masking=["red"]).cover(covering.pairs(AXES), always_valid)
    unmasked_cases = [case for case in cases if case["colour"] != "red"]
    assert all(is_covered(pair, unmasked_cases) for pair in covering.combinations(AXES, "size", "shape"))


def test_a_case_with_room_takes_on_a_bonus_pair():
    out_of_reach = frozenset({("colour", "blue"), ("shape", "cube")})
    bonus_pairs = {frozenset({("colour", "red"), ("size", "large")}), out_of_reach}
    red = [frozenset({("colour", "red")})]
    cases = Design(AXES, "seed", most_unusual=2).cover(red, always_valid, bonus_pairs)
    assert cases == [{"colour": "red", "size": "large", "shape": "ball"}]
    assert bonus_pairs == {out_of_reach}
