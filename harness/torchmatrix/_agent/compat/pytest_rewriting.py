"""Lets the agent change a test module's syntax tree before pytest rewrites its assertions."""

from __future__ import annotations

import ast
from collections.abc import Callable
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
