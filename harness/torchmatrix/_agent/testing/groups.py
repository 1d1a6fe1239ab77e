"""Finds the tests that must share a process: by xdist's own rules, and where a plugin relates tests to each other."""

from __future__ import annotations

from collections.abc import Sequence

import pytest

# Each mark of pytest-dependency, pytest-depends, pytest-order and pytest-ordering may refer to any other test.
_RELATING_MARKS = frozenset({"dependency", "depends", "order", "run"})
_RELATED = "related tests"


def group_names(items: Sequence[pytest.Item], dist_mode: str) -> list[str]:
    """Return each test's group, or an empty name for a test that can run anywhere."""
    group_by_module = _groups_of_related_modules(items)
    names = []
    for item in items:
        names.append(group_by_module.get(_module(item)) or _xdist_group(item, dist_mode))
    return names


def is_of_related_tests(group: str) -> bool:
    return group.startswith(_RELATED)


def _groups_of_related_modules(items: Sequence[pytest.Item]) -> dict[str, str]:
    modules = set()
    relations_cross_modules = False
    for item in items:
        for mark in item.iter_markers():
            if mark.name in _RELATING_MARKS:
                modules.add(_module(item))
                relations_cross_modules |= not _stays_in_its_module(mark)
    if relations_cross_modules:
        return dict.fromkeys(modules, _RELATED)
    return {module: f"{_RELATED} of {module}" for module in modules}


def _stays_in_its_module(mark: pytest.Mark) -> bool:
    return mark.name == "dependency" and mark.kwargs.get("scope", "module") in ("module", "class")


def _module(item: pytest.Item) -> str:
    return item.nodeid.partition("::")[0]


def _xdist_group(item: pytest.Item, dist_mode: str) -> str:
    if dist_mode == "loadfile":
        return _module(item)
    if dist_mode == "loadscope":
        return item.nodeid.partition("[")[0].rpartition("::")[0]
    names = []
    for mark in item.iter_markers("xdist_group"):
        if mark.args:
            names.append(str(mark.args[0]))
        else:
            names.append(str(mark.kwargs.get("name", "default")))
    return "_".join(sorted(names))
