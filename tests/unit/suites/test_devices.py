import runpy
import sys
from types import SimpleNamespace

import pytest

from support.command import REPOSITORY


@pytest.mark.parametrize(("device", "has_fp64", "answer"), [("xpu", 0, False), ("xpu", 1, True), ("cuda", 0, True)])
def test_only_an_intel_gpu_can_lack_float64(monkeypatch, device, has_fp64, answer):
    xpu = SimpleNamespace(get_device_properties=lambda device: SimpleNamespace(has_fp64=has_fp64))
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(xpu=xpu))
    devices = runpy.run_path(str(REPOSITORY / "suites/support/devices.py"))
    assert devices["has_float64"](device) is answer
