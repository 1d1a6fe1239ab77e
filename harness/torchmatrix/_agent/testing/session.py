"""Journals the start and the end of a pytest session, and pytest's own failures."""

from __future__ import annotations

from collections.abc import Generator

import pytest

from ..compat import plugin_internals
from ..observers.device import Device
from ..processes.context import ProcessContext
from ..processes.records import Configured, Crowded, Finishing, InternalError, Role
from . import own_junit, shortages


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
            maxfail=config.getoption("maxfail") or 0,
            random_seed=plugin_internals.random_seed(config),
            junit_file=junit_file,
            coverage_config=plugin_internals.coverage_config_file(config),
        )
        self._context.journal.write(configured)

    @pytest.hookimpl(tryfirst=True)
    def pytest_internalerror(self, excrepr: object) -> None:
        report_internal_error(self._context, str(excrepr))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Generator[None]:
        self._context.journal.write(Finishing(self._context.log_offset()))
        yield


def report_internal_error(context: ProcessContext, text: str) -> None:
    shortage = shortages.shortage_in(text, Device(context.folder.job))
    if shortage and context.role is Role.WORKER:
        context.journal.write(Crowded(shortage))
    else:
        context.journal.write(InternalError(text))
