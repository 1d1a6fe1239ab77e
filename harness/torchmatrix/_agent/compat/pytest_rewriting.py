"""Lets the agent change the syntax tree of test code before pytest rewrites its assertions."""

from __future__ import annotations

import ast
from collections.abc import Callable
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

import _pytest.assertion.rewrite


def before_rewriting(folder: Path, change: Callable[[ast.Module], None]) -> None:
    """Apply the change to modules in this folder only. pytest caches the result, and other folders outlive the job."""
    module: Any = _pytest.assertion.rewrite
    rewrite_asserts = module.rewrite_asserts

    def change_and_rewrite(tree: ast.Module, source: bytes, path: str | None = None, config: Any = None) -> None:
        if path is not None and Path(path).resolve().is_relative_to(folder.resolve()):
            change(tree)
        rewrite_asserts(tree, source, path, config)

    module.rewrite_asserts = change_and_rewrite
    # Bytecode that plain pytest has cached lacks the change, and must not get it.
    module.PYC_TAIL = f".torchmatrix{module.PYC_TAIL}"


def also_rewrite(is_wanted: Callable[[Path], bool]) -> None:
    """Make pytest rewrite the wanted files as it does test modules."""
    hook_class: Any = _pytest.assertion.rewrite.AssertionRewritingHook
    is_marked = hook_class._is_marked_for_rewrite
    find_spec = hook_class.find_spec
    wanted_names = set()

    def note_and_find_spec(hook: Any, name: str, path: Any = None, target: Any = None) -> Any:
        spec = PathFinder.find_spec(name, path)
        if spec and spec.origin and is_wanted(Path(spec.origin)):
            wanted_names.add(name)
        return find_spec(hook, name, path, target)

    hook_class.find_spec = note_and_find_spec
    hook_class._is_marked_for_rewrite = lambda hook, name, state: name in wanted_names or is_marked(hook, name, state)
