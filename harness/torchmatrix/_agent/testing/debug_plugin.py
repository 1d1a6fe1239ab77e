"""Narrows a pytest session to the one test that `torchmatrix debug` names, whatever else the project selects."""

from __future__ import annotations

import os
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from ..compat import plugin_internals, xdist_internals
from ..job_folder import JobFolder
from ..scheduling import planning

_folder = JobFolder(Path(__file__).resolve().parents[4])
if _folder.job.target.arch:
    pytest_plugins = [f"{__package__}.absent_plugin"]


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None]:
    xdist_internals.set_worker_count(early_config.known_args_namespace, 1)
    plugin_internals.switch_coverage_off(early_config)  # its tracer and pdb's get in each other's way
    return (yield)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Any, Any]:
    xdist_internals.set_worker_count(config.option, 1)
    plugin_internals.switch_reruns_off(config)
    path = config.rootpath / _folder.job.debug_test.partition("::")[0]
    if path != config.rootpath and path.exists():  # then no other module needs importing
        config.args[:] = [os.path.relpath(path)]
    return (yield)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_collection_modifyitems(session: pytest.Session, items: list[pytest.Item]) -> Generator[None]:
    yield
    wanted = _folder.job.debug_test
    tests = planning.unique_ids(_folder.masker.test_id(item.nodeid) for item in items)
    chosen = set(planning.at_or_below([wanted], tests))
    if not chosen and not session.testsfailed:
        raise pytest.UsageError(f"`{wanted}` is not among the tests that pytest collects. Copy its id from the report.")
    items[:] = [item for item, test in zip(items, tests) if test in chosen]
