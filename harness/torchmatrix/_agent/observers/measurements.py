"""What is measured around each test. An observer wraps the test, and adds named numbers to its attempt."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ..._protocol.attempts import USED_DEVICE
from .device import Device


@contextlib.contextmanager
def _observe_device_use(device: Device, measurements: dict[str, float]) -> Iterator[None]:
    allocated_before = device.bytes_ever_allocated()
    yield
    if device.bytes_ever_allocated() != allocated_before:
        measurements[USED_DEVICE] = 1


_GPU_OBSERVERS = (_observe_device_use,)


@contextlib.contextmanager
def measuring(device: Device) -> Iterator[dict[str, float]]:
    """Yield a dictionary, which holds the measurements once the block has ended."""
    measurements: dict[str, float] = {}
    with contextlib.ExitStack() as observers:
        if device.is_gpu:
            for observe in _GPU_OBSERVERS:
                observers.enter_context(observe(device, measurements))
        yield measurements
