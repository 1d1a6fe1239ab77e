import pytest

from support.columns import column
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._results.analysis import differences
from torchmatrix._results.analysis.rows import line_up

MIB = 1024**2


def texts(*columns):
    return [difference.text for difference in differences.find(columns, line_up(columns), range(len(columns)))]


def measured(name, measurements, outcome=Outcome.PASSED):
    return column(name, {"a": Result(outcome, measurements=measurements)})


def timed(name, durations, **facts):
    cells = {}
    for number, seconds in enumerate(durations):
        cells[f"t{number}"] = Result(Outcome.PASSED, seconds, used_device=bool(facts))
    return column(name, cells, **facts)


def test_peak_memory_that_differs_much_is_pointed_out():
    columns = [measured("cuda", {"peak_memory": 200 * MIB}), measured("xpu", {"peak_memory": 900 * MIB})]
    assert texts(*columns, measured("cpu", {})) == ["Peak device memory: 200 MiB on cuda, 900 MiB on xpu."]


@pytest.mark.parametrize(("low", "high"), [(1, 33), (4000, 4400)])
def test_a_workspace_or_a_small_share_of_memory_is_no_difference(low, high):
    assert not texts(measured("cuda", {"peak_memory": low * MIB}), measured("xpu", {"peak_memory": high * MIB}))


def test_a_test_that_failed_early_is_not_compared():
    failed = measured("cuda", {"peak_memory": MIB}, Outcome.FAILED)
    assert not texts(failed, measured("xpu", {"peak_memory": 900 * MIB}))


def test_attention_back_ends_are_compared_where_they_are_known():
    flash = measured("cuda", {"attention:flash": 2})
    assert texts(flash, measured("xpu", {"attention:math": 2})) == ["Attention back end: flash on cuda, math on xpu."]
    assert not texts(flash, measured("rocm", {"attention:flash": 4}), measured("xpu", {"peak_memory": 1}))


def test_a_fallback_is_pointed_out_even_in_a_single_column():
    assert texts(measured("xpu", {"cpu_fallback:aten.linalg_eig": 1})) == [
        "Fell back to the CPU on xpu: aten.linalg_eig."
    ]


def test_a_test_is_slow_only_against_the_pace_of_its_column():
    fast = timed("cuda", [0.2, 0.2, 0.2, 0.2])
    assert not texts(fast, timed("cpu", [4, 4, 4, 5]))
    assert texts(fast, timed("cpu", [0.4, 0.4, 0.4, 8])) == [
        "Slow on cpu: 8.0 s, against 0.20 s on cuda. That is 20 times slower than its other tests."
    ]


def test_the_test_that_starts_the_gpu_is_not_slow():
    assert not texts(timed("cpu", [0.1] * 4), timed("cuda", [5, 0.1, 0.1, 0.1], gpus=["H100"]))
