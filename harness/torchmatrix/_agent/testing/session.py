"""Journals the start and the end of a pytest session, and pytest's own failures."""

from __future__ import annotations

from collections.abc import Generator

import pytest

from ..compat import plugin_internals
from ..observers.device import Device
from ..processes.context import ProcessContext
from ..processes.records import Configured, CoverageIsShort, Crowded, FailedByAHook, Finishing, InternalError, Role
from . import own_junit, shortages


class _StatusFromTests(int):
    """Tells the status that failed tests have caused from an equal one that a hook sets."""


class SessionRecorder:
    def __init__(self, context: ProcessContext) -> None:
        self._context = context

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if self._context.role is Role.WORKER:
            return
        config = session.config
        workers = 0
        if self._context.is_controller:
            workers = len(config.getoption("tx"))
        junit_file = ""
        if writer := plugin_internals.junit_writer(config):
            junit_file = writer.logfile
            own_junit.replay(writer, self._context.round.earlier_attempts)
        configured = Configured(
            workers,
            maxfail=_failures_that_stop(config),
            random_seed=plugin_internals.random_seed(config),
            junit_file=junit_file,
            coverage_config=plugin_internals.coverage_config_file(config),
        )
        self._context.journal.write(configured)

    @pytest.hookimpl(tryfirst=True)
    def pytest_internalerror(self, excrepr: object) -> None:
        report_internal_error(self._context, str(excrepr))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        journal = self._context.journal
        journal.write(Finishing(self._context.log_offset()))
        if plugin_internals.coverage_is_short(session.config):
            journal.write(CoverageIsShort())
        may_be_cleared = session.exitstatus == pytest.ExitCode.TESTS_FAILED and self._context.folder.options.retries
        if may_be_cleared:
            session.exitstatus = _StatusFromTests(session.exitstatus)
        yield
        if may_be_cleared and session.exitstatus and not isinstance(session.exitstatus, _StatusFromTests):
            journal.write(FailedByAHook())


def _failures_that_stop(config: pytest.Config) -> int:
    """Return the number of failures at which pytest stops, or 0."""
    if config.getoption("stepwise_skip", False):
        return 2
    if config.getoption("stepwise", False):
        return 1
    return config.getoption("maxfail") or 0


def report_internal_error(context: ProcessContext, text: str) -> None:
    shortage = shortages.shortage_in(text, Device(context.folder.job))
    if shortage and context.role is Role.WORKER:
        context.journal.write(Crowded(shortage))
    else:
        context.journal.write(InternalError(text))
