"""The hooks inside an xdist worker. Each step is journaled before it is taken, so a death has a culprit."""

from __future__ import annotations

import os
import re
import time
import traceback
import warnings
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from ..._protocol.job import Record
from ..._protocol.scrub import MESSAGE_LIMIT, Scrubber, printable
from ..compat import capture, preload
from ..observers import device
from ..processes import sharing
from ..roles import Seat
from ..scheduling import planning
from ..scheduling.resources import GIB
from . import outcome

_clock = time.perf_counter


class Worker:
    def __init__(self, config: Any, seat: Seat) -> None:
        self._config = config
        self._seat = seat
        self._journal = seat.journal
        self._device = seat.job.device
        self._round = seat.load_round()
        self._scrubber = Scrubber(os.environ.get(name, "") for name in seat.job.secrets)
        self._ids: dict[pytest.Item, str] = {}
        self._reports: list[pytest.TestReport] = []
        self._is_first_test = True
        self._must_retire = False
        name = config.workerinput["workerid"]
        self._is_replacement = int(name.removeprefix("gw")) >= len(self._round.bindings)
        seat.stem.with_name(f"{name}.link").symlink_to(self._journal.path.name)

    def pytest_sessionstart(self) -> None:
        # An id inside a module that cannot be collected would be a usage error, and stop every other test.
        self._config.args[:] = [
            path if (path := argument.partition("::")[0]) in self._round.quarantined else argument
            for argument in self._config.args
        ]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, pytest.CollectReport]:
        self._journal.write("import", id=collector.nodeid)
        try:
            report: pytest.CollectReport = yield
        except (SystemExit, KeyboardInterrupt):
            report = pytest.CollectReport(collector.nodeid, "failed", traceback.format_exc(), [])
        if report.failed:
            result = {**outcome.describe_failure([report], [report]), "outcome": "error"}
            self._write("uncollected", collector.nodeid, result)
        elif report.skipped:
            self._write("uncollected", collector.nodeid, {"outcome": "skipped", "message": outcome.message(report)})
        self._journal.write("imported")
        return report

    @pytest.hookimpl(tryfirst=True, specname="pytest_make_collect_report")
    def pytest_keep_quarantine(self, collector: pytest.Collector) -> pytest.CollectReport | None:
        is_quarantined = collector.nodeid in self._round.quarantined
        return pytest.CollectReport(collector.nodeid, "passed", None, []) if is_quarantined else None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if session.items:
            self._leave_if_preload_is_unsafe()
        self._ids = dict(zip(session.items, planning.unique_ids(printable(item.nodeid) for item in session.items)))
        self._journal.write(
            "collection",
            tests=list(self._ids.values()),
            groups={test: group for item, test in self._ids.items() if (group := self._group(item))},
            alone=[test for item, test in self._ids.items() if _needs(item) and not self._shortage(item)],
        )

    def _group(self, item: pytest.Item) -> str:
        mode = self._config.workerinput["torchmatrix_dist"]
        if mode == "loadfile":
            return item.nodeid.partition("::")[0]
        if mode == "loadscope":
            return item.nodeid.partition("[")[0].rpartition("::")[0]
        marks = item.iter_markers("xdist_group")
        return "_".join(
            sorted(str(mark.args[0] if mark.args else mark.kwargs.get("name", "default")) for mark in marks)
        )

    def _shortage(self, item: pytest.Item) -> str:
        needs = _needs(item)
        if needs.get("gpus", 0) > self._round.gpus:
            return f"needs {needs['gpus']} GPUs, and this column has {self._round.gpus}"
        if needs.get("memory_gib", 0) * GIB > self._round.memory:
            return f"needs {needs['memory_gib']} GiB, and the device has {self._round.memory / GIB:.0f}"
        return ""

    def _leave_if_preload_is_unsafe(self) -> None:
        if reason := preload.objection(self._round.bindings[self._seat.slot]):
            self._journal.write("preload-unsafe", reason=reason)
            os._exit(0)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if self._is_first_test and self._device != "cpu" and (self._is_replacement or self._round.check_device):
            self._check_device_is_back()
        self._reports = []
        limit = _own_time_limit(item)
        plugin_limit = limit or getattr(self._config, "_env_timeout", None)  # where pytest-timeout keeps its setting
        self._journal.write("start", id=self._ids[item], limit=limit, plugin_limit=plugin_limit)
        allocated, started = device.bytes_ever_allocated(self._device), _clock()
        try:
            handled = yield
        except BaseException as error:
            text = "".join(traceback.format_exception_only(type(error), error)).strip()
            self._write(
                "result", self._ids[item], {"outcome": "error", "message": text, "details": traceback.format_exc()}
            )
            self._journal.write("stop" if isinstance(error, pytest.exit.Exception) else "retire", reason=text)
            os._exit(0)
        result = outcome.fold(self._reports)
        result["duration"] = _clock() - started
        if self._device != "cpu":
            result["used_device"] = device.bytes_ever_allocated(self._device) != allocated
        # Still on this test's clock: a device that hangs here was hung by it.
        damage = device.health_error(self._device) if result["outcome"] not in ("passed", "skipped") else ""
        self._write("result", self._ids[item], result)
        if damage or self._must_retire:
            self._journal.write("retire", reason=damage or "its error poisons the device context")
            os._exit(0)
        self._is_first_test = False
        return handled

    def _check_device_is_back(self) -> None:
        self._journal.write("check-device")
        try:
            device.launch_kernel(self._device)
        except Exception as error:
            self._journal.write("device-lost", reason=f"{type(error).__name__}: {error}")
            os._exit(0)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        if shortage := self._shortage(item):
            item.add_marker(pytest.mark.skip(reason=shortage))
        try:
            yield
        finally:
            capture.trim()
        if self._is_first_test:
            self._leave_if_preload_is_unsafe()  # session fixtures set variables too

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None]:
        capture.skip_compile_trace()
        try:
            yield
            device.synchronize(self._device)  # a kernel's error surfaces late, and would hit the next test
        finally:
            capture.trim()

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Generator[None]:
        try:
            yield
        finally:
            capture.trim()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, pytest.TestReport]:
        frame = ""
        if call.excinfo is not None:
            frame = _innermost_frame(call.excinfo, self._seat.root / "project")
            self._must_retire |= bool(device.POISON.search(call.excinfo.exconly()))
        report: pytest.TestReport = yield
        report.torchmatrix_frame = frame  # type: ignore[attr-defined]
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_report_to_serializable(self) -> Generator[None, Any, Any]:
        # execnet cannot send a lone surrogate, and takes the worker down with it.
        return self._scrubber.data((yield))

    @pytest.hookimpl(tryfirst=True)
    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        text = str(warning_message.message)
        if (clean := self._scrubber.text(text)) != text:
            warning_message.message = clean

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._config.workeroutput["torchmatrix_may_leave"] = not sharing.may_share_something()
        self._journal.write("finished")

    def _write(self, kind: str, test: str, result: Record) -> None:
        result = {key: value for key, value in result.items() if value != ""}
        if "message" in result:
            result["message"] = self._scrubber.text(result["message"], MESSAGE_LIMIT)
        self._journal.write(kind, id=test, result=self._scrubber.data(result))


def _needs(item: pytest.Item) -> dict[str, Any]:
    mark = item.get_closest_marker("torchmatrix")
    if mark and (mark.args or set(mark.kwargs) - {"gpus", "memory_gib"}):
        raise pytest.UsageError(f"{item.nodeid}: the torchmatrix marker takes only gpus= and memory_gib=")
    return dict(mark.kwargs) if mark else {}


def _own_time_limit(item: pytest.Item) -> float:
    """What the test asks of pytest-timeout, which may be more than the run's limit."""
    mark = item.get_closest_marker("timeout")
    seconds = mark and (mark.args[0] if mark.args else mark.kwargs.get("timeout"))
    return float(seconds) if isinstance(seconds, (int, float)) else 0.0


def _innermost_frame(excinfo: pytest.ExceptionInfo[BaseException], project: Path) -> str:
    """`package/file.py:function`, with no line number or prefix, so that it is the same on every stack."""
    code = excinfo.traceback[-1].frame.code
    path = re.sub(r".*/(site|dist)-packages/|.*/lib/python3[.\d]+/", "", str(code.path))
    return f"{path.removeprefix(f'{project}/')}:{code.name}"
