import runpy
import sys
from types import SimpleNamespace
from unittest import mock

import pytest

from indexing import grid
from indexing.axes import AXES
from indexing.operators import OPERATORS
from support import covering
from support.command import REPOSITORY


@pytest.mark.parametrize(("device", "has_fp64", "answer"), [("xpu", 0, False), ("xpu", 1, True), ("cuda", 0, True)])
def test_only_an_intel_gpu_can_lack_float64(monkeypatch, device, has_fp64, answer):
    xpu = SimpleNamespace(get_device_properties=lambda device: SimpleNamespace(has_fp64=has_fp64))
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(xpu=xpu))
    devices = runpy.run_path(str(REPOSITORY / "suites/support/devices.py"))
    assert devices["has_float64"](device) is answer


def test_a_float64_case_is_skipped_on_a_gpu_that_has_none():
    torch = mock.MagicMock()
    torch.xpu.get_device_properties.return_value.has_fp64 = 0
    case = grid.Case(OPERATORS[0], covering.plain_choice(AXES) | {"dtype": "float64"})
    with mock.patch.dict(sys.modules, torch=torch):
        suite = runpy.run_path(str(REPOSITORY / "suites/indexing/test_operators.py"))
        with pytest.raises(pytest.skip.Exception, match="has no float64"):
            suite["test_agrees"](case, "xpu", None)
