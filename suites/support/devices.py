"""Asks what a device can do."""

from __future__ import annotations

import torch


def has_float64(device: str) -> bool:
    """Tell whether a device computes in float64. Intel's Arc A and Flex GPUs do not."""
    if device != "xpu":
        return True
    return bool(torch.xpu.get_device_properties(device).has_fp64)
