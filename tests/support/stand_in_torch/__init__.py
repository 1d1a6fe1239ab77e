"""As much of torch as the agent touches, so that the harness's tests need neither 5 GB nor a GPU.

STAND_IN_GPUS is the number of GPUs. If the file STAND_IN_LOST exists, the device is gone for every process.
"""

import os
import types
from importlib import metadata

try:
    __version__ = metadata.version("torch")
except metadata.PackageNotFoundError:
    __version__ = "2.15.0"
_local = __version__.partition("+")[2]
version = types.SimpleNamespace(
    git_version=__version__.encode().hex().ljust(40, "0")[:40],
    cuda="13.2" if _local == "" or _local.startswith("cu") else None,
    hip="7.2" if _local.startswith("rocm") else None,
    xpu="2026" if _local == "xpu" else None,
)
SETTING_AT_IMPORT = os.environ.get("STAND_IN_SETTING")
state = types.SimpleNamespace(poisoned=False, started=False, allocated=0)


def _check_device():
    if state.poisoned:
        raise RuntimeError("the context is broken")
    if os.path.exists(os.environ.get("STAND_IN_LOST", "")):
        raise RuntimeError("no device answers")


class _Tensor(list):
    def __add__(self, number):
        return _Tensor(value + number for value in self)

    def sum(self):
        return types.SimpleNamespace(item=lambda: sum(self))


def ones(count, device="cpu"):
    _check_device()
    if device != "cpu":
        state.started = True
        state.allocated += count
    return _Tensor([1] * count)


def _device_count():
    mask = os.environ.get("CUDA_VISIBLE_DEVICES")
    return int(os.environ.get("STAND_IN_GPUS", "0")) if mask is None else len(mask.split(",")) if mask else 0


def get_float32_matmul_precision():
    return "highest"


cuda = xpu = types.SimpleNamespace(
    is_available=lambda: _device_count() > 0,
    is_initialized=lambda: state.started,
    device_count=_device_count,
    synchronize=_check_device,
    memory_stats_as_nested_dict=lambda index: {
        "allocated_bytes": {"all": dict.fromkeys(("allocated", "current", "peak"), state.allocated)}
    },
    get_device_properties=lambda index: types.SimpleNamespace(
        name="Stand-in GPU", major=9, minor=0, gcnArchName="gfx942:sramecc+", total_memory=16 * 1024**3
    ),
)
