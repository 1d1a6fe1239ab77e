import sys
from types import SimpleNamespace

from torchmatrix._agent.observers.device import Device
from torchmatrix._agent.observers.measurements import count_cpu_fallback, measuring
from torchmatrix._protocol.job import Job


def test_peak_memory_is_the_tests_own(monkeypatch):
    statistics = {"allocated": 9000, "current": 100, "peak": 9000}
    cuda = SimpleNamespace(
        is_initialized=lambda: True,
        device_count=lambda: 1,
        memory_stats_as_nested_dict=lambda index: {"allocated_bytes": {"all": statistics}},
        reset_peak_memory_stats=lambda index: statistics.update(peak=statistics["current"]),
    )
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda))
    with measuring(Device(Job(device="cuda", backend="cuda"))) as measurements:
        statistics.update(allocated=9500, peak=max(statistics["peak"], 600))
    assert measurements == {"used_device": 1, "peak_memory": 500}


def test_only_warnings_of_a_fallback_are_counted():
    measurements = {}
    count_cpu_fallback(
        "The operator 'aten::geqrf on the XPU backend and will fall back to run on the CPU.", measurements
    )
    count_cpu_fallback(
        "Aten Op fallback from XPU to CPU happends. This may have performance implications.", measurements
    )
    count_cpu_fallback("aten::mm is deprecated", measurements)
    assert measurements == {"cpu_fallback:aten.geqrf": 1, "cpu_fallback:an operator": 1}
