"""The pytest plugin. It adds one fixture and one marker, and no option."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest

from .. import roles
from ..compat import capture
from .scheduler import Scheduler
from .worker import Worker


@pytest.fixture(scope="session")
def device() -> str:
    """The torch device type of this column: cpu, cuda (also on ROCm) or xpu."""
    return roles.seat.job.device


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    if roles.seat.load_round().select is not None:
        early_config.known_args_namespace.cov_append = True  # pytest-cov would drop the earlier rounds' data
    with capture.in_named_files(roles.seat.stem):
        return (yield)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, object, object]:
    if hasattr(config, "workerinput"):
        config.pluginmanager.register(Worker(config, roles.seat))
    else:
        config.option.numprocesses = len(roles.seat.load_round().bindings)
        config.option.maxprocesses = None
        config.option.maxworkerrestart = str(sys.maxsize)
        config.pluginmanager.register(Controller(roles.seat))
    return (yield)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "torchmatrix(gpus=0, memory_gib=0): run alone, with every GPU; skip where there is less than this"
    )


class Controller:
    def __init__(self, seat: roles.Seat) -> None:
        self._seat = seat

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._seat.journal.write("session", maxfail=session.config.getoption("maxfail") or 0)

    @pytest.hookimpl(wrapper=True)
    def pytest_xdist_setupnodes(self, config: Any, specs: Sequence[Any]) -> Generator[None, object, object]:
        # A replacement worker inherits its spec, and with it the slot and the GPU.
        folder = self._seat.stem.parent
        shim = [sys.executable, "-I", "-S", str(Path(__file__).parents[1] / "processes/shim.py"), str(folder.parent)]
        for slot, spec in enumerate(specs):
            spec.python = shlex.join([*shim, "worker", str(folder), str(slot)])
        results = yield
        _start_together(config.pluginmanager.getplugin("dsession").nodemanager.group, specs)
        return results

    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["torchmatrix_dist"] = node.config.getoption("dist")

    @pytest.hookimpl(tryfirst=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config) -> Scheduler:
        return Scheduler(config, self._seat)

    @pytest.hookimpl(trylast=True)
    def pytest_testnodedown(self, node: Any, error: object) -> None:
        # xdist would keep a finished worker, and its GPU memory, to the end. While it has one left, it waits for all.
        if error is None and node.workeroutput.get("torchmatrix_may_leave") and len(node.nodemanager.group) > 1:
            node.ensure_teardown()


def _start_together(group: Any, specs: Sequence[Any]) -> None:
    """xdist waits for each worker to answer before it starts the next."""
    start = group.makegateway
    with ThreadPoolExecutor(len(specs)) as pool:
        started = {spec.id: pool.submit(start, spec) for spec in specs}
    group.makegateway = lambda spec: started.pop(spec.id).result() if spec.id in started else start(spec)
