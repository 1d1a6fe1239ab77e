from torchmatrix._agent.audit.sampling import Sampler


def test_every_call_of_a_short_test_is_checked():
    sampler = Sampler()
    assert all(sampler.takes("mm", 4096) for _ in range(1000))


def test_past_the_budget_repeats_thin_out_and_a_new_kind_is_still_checked():
    sampler = Sampler()
    sampler.takes("embedding", 2**40)
    assert [number for number in range(1, 101) if sampler.takes("mm", 1)] == [1, 2, 4, 8, 16, 32, 64]
    assert sampler.takes("gelu", 1)


def test_spot_checks_go_on_past_the_budget_until_their_own_is_spent():
    sampler = Sampler()
    sampler.takes("embedding", 2**40)
    assert sampler.takes_spot_checks
    sampler.count_spot_check(2**40)
    assert not sampler.takes_spot_checks


def test_a_long_loop_of_small_calls_ends_both_kinds_of_check():
    sampler = Sampler()
    assert sum(sampler.takes("add", 1) for _ in range(30_000)) == 16_384
    assert not sampler.takes_spot_checks


def test_the_short_way_leaves_the_same_calls_to_be_checked():
    sampler = Sampler()
    taken = [number for number in range(1, 41) if not sampler.passes_over("mm") and sampler.takes_rarely("mm")]
    assert taken == [1, 2, 4, 8, 16, 32]


def test_an_operator_that_keeps_giving_infinities_gets_only_a_few_second_looks():
    sampler = Sampler()
    assert sum(sampler.takes_after_all("masked_fill") for _ in range(100)) == 4
