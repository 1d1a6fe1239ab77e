"""What xdist and execnet offer no public way to do."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest


def set_worker_count(options: argparse.Namespace, workers: int) -> None:
    """Override the project's `-n`, if xdist is loaded. One worker means pytest's own process, with no xdist."""
    if not hasattr(options, "numprocesses"):
        return
    options.maxprocesses = None
    options.numprocesses = workers
    if workers == 1:
        options.numprocesses = 0
        options.dist = "no"
        options.distload = False


def restart_workers_without_limit(config: pytest.Config) -> None:
    config.option.maxworkerrestart = str(sys.maxsize)


def is_controller(config: pytest.Config) -> bool:
    return config.pluginmanager.has_plugin("dsession")


def start_workers_together(config: pytest.Config, specs: Sequence[Any]) -> None:
    """Start every worker's process now. xdist would wait for each to answer before it starts the next."""
    session: Any = config.pluginmanager.getplugin("dsession")
    group = session.nodemanager.group
    start_gateway = group.makegateway
    with ThreadPoolExecutor(len(specs)) as pool:
        started = {spec.id: pool.submit(start_gateway, spec) for spec in specs}

    def take_gateway(spec: Any) -> Any:
        if spec.id in started:
            return started.pop(spec.id).result()
        return start_gateway(spec)

    group.makegateway = take_gateway


def release_worker(node: Any) -> None:
    """Let a finished worker exit. The last one stays, because xdist waits for all only while it has one left."""
    if len(node.nodemanager.group) > 1:
        node.ensure_teardown()


def serve_as_worker() -> None:
    """Do what execnet asks of a new interpreter: run the line that it sends first."""
    sys.argv = ["-c"]
    exec(eval(sys.stdin.readline()), {"__name__": "__main__"})
