"""Bounds what a test prints."""

from __future__ import annotations

from collections.abc import Generator
from typing import BinaryIO

import pytest

from ..._protocol.text import TEXT_LIMIT
from ..processes.output import head_and_tail

# A test may well check what it has printed, and pytest copes with this much.
_LARGEST_UNTOUCHED = 16 * TEXT_LIMIT


class OutputTrimmer:
    """Cuts the middle out of huge output after each phase of a test, before pytest reads it all into memory."""

    def __init__(self, capture_files: list[BinaryIO]) -> None:
        self._capture_files = capture_files

    def _trim_afterwards(self) -> Generator[None]:
        try:
            yield
        finally:
            for file in self._capture_files:
                if not file.closed and file.tell() > _LARGEST_UNTOUCHED:
                    kept = head_and_tail(file.fileno())
                    file.seek(0)
                    file.truncate()
                    file.write(kept.encode())

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self) -> Generator[None]:
        yield from self._trim_afterwards()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None]:
        yield from self._trim_afterwards()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Generator[None]:
        yield from self._trim_afterwards()
