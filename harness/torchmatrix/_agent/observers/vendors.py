"""Loads the vendors' `device.py` files, which the host has copied beside the agent."""

from __future__ import annotations

import functools
import importlib
from pathlib import Path
from typing import Any, Protocol

_VENDORS_FOLDER = Path(__file__).parents[2] / "_vendors"


class VendorDevice(Protocol):
    """What a `device.py` defines. The errors are regular expressions."""

    BACKEND: str
    FATAL_ERRORS: tuple[str, ...]  # after one of these, a process is replaced even if its device still answers
    OUT_OF_MEMORY_ERRORS: tuple[str, ...]

    def build_version(self, torch: Any) -> str:
        """Return the version of the vendor's toolkit that torch was built with, or nothing."""

    def architecture(self, properties: Any) -> str:
        """Return the architecture of the device with these properties, or nothing if torch does not name it."""


@functools.cache
def by_backend() -> dict[str, VendorDevice]:
    vendors = {}
    for path in sorted(_VENDORS_FOLDER.glob("*/device.py")):
        module: Any = importlib.import_module(f"..._vendors.{path.parent.name}.device", __package__)
        vendors[module.BACKEND] = module
    return vendors
