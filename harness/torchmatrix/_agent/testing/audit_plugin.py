"""The pytest plugin of `--audit`. It starts to watch torch once the project has imported it."""

from __future__ import annotations

import contextlib
import importlib
import sys
from collections.abc import Generator
from time import CLOCK_MONOTONIC, clock_gettime
from typing import Any

import pytest

from ..absent.import_hooks import after_import
from ..audit import findings
from ..audit.clock import AuditClock
from ..compat import plugin_internals
from ..processes.context import ProcessContext
from ..processes.records import AuditTime, Noted

_SECONDS_FOR_A_LONG_CHECK = 1800.0
_SHORTEST_TIMER = 0.001


class _TimeoutPluginTimer:
    """Keeps the audit's time off a timer of pytest-timeout."""

    def __init__(self, item: pytest.Item, settings: Any) -> None:
        self._item = item
        self._settings = settings
        self._deadline = clock_gettime(CLOCK_MONOTONIC) + settings.timeout
        self._earlier_audit_seconds = 0.0
        if findings.current().is_open:
            self._earlier_audit_seconds = findings.current().clock.seconds

    def extend(self, audit_seconds: float, is_growing: bool) -> None:
        seconds = self._deadline + audit_seconds - self._earlier_audit_seconds - clock_gettime(CLOCK_MONOTONIC)
        if is_growing:
            seconds += _SECONDS_FOR_A_LONG_CHECK
        plugin_internals.restart_timeout_plugin_timer(self._item, self._settings, max(seconds, _SHORTEST_TIMER))


class AuditPlugin:
    def __init__(self, context: ProcessContext) -> None:
        self._context = context
        self._auditor: Any = None
        self._timer: _TimeoutPluginTimer | None = None
        self._watching = contextlib.ExitStack()

    def start_auditor(self) -> None:
        try:
            module = importlib.import_module("..audit.auditor", __package__)
            self._auditor = module.Auditor(str(self._context.folder.project))
        except Exception as error:
            version = getattr(sys.modules["torch"], "__version__", "")
            self._context.journal.write(Noted(f"Nothing was audited, since torch {version} cannot be: {error!r}."))
            return
        if findings.current().is_open:  # a test or a fixture has imported torch
            self._watching.enter_context(self._auditor.watching())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self) -> Generator[None, object, object]:
        test_findings = findings.begin(AuditClock(self._announce))
        try:
            with self._watching:
                if self._auditor is not None:
                    self._watching.enter_context(self._auditor.watching())
                return (yield)
        finally:
            test_findings.is_open = False

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_teardown(self) -> Generator[None]:
        _do_postponed_work()  # while the fixtures still stand
        try:
            return (yield)
        finally:
            _do_postponed_work()

    @pytest.hookimpl(wrapper=True, optionalhook=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> Generator[None, object, object]:
        self._timer = _TimeoutPluginTimer(item, settings)
        return (yield)

    @pytest.hookimpl(wrapper=True, optionalhook=True)
    def pytest_timeout_cancel_timer(self) -> Generator[None, object, object]:
        self._timer = None
        return (yield)

    def _announce(self, seconds: float, is_growing: bool) -> None:
        self._context.journal.write(AuditTime(seconds, is_growing))
        if self._timer is not None:
            self._timer.extend(seconds, is_growing)


def _do_postponed_work() -> None:
    postponed = findings.current().postponed
    while postponed:
        postponed.pop(0)()


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    """Start in the earliest hook, since another plugin or a conftest.py may replace one of torch's kernels."""
    plugin = AuditPlugin(ProcessContext.current)
    pluginmanager.register(plugin)
    after_import("torch", plugin.start_auditor)
