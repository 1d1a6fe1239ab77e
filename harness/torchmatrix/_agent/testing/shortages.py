"""Recognises the errors that other workers may have caused by taking what a test needs."""

from __future__ import annotations

import re

from ..observers.device import Device
from ..processes.records import OUT_OF_MEMORY, PORT_TAKEN

_ADDRESS_IN_USE = re.compile("EADDRINUSE|address already in use", re.IGNORECASE)


def shortage_in(error_text: str, device: Device) -> str:
    """Return the end of a sentence that says what the test lacked, or nothing."""
    if device.is_out_of_memory(error_text):
        return OUT_OF_MEMORY
    if _ADDRESS_IN_USE.search(error_text):
        return PORT_TAKEN
    return ""
