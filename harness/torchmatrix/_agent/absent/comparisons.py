"""Rewrites a test module, so that a failed comparison of values which no kernel wrote does not end its test."""

from __future__ import annotations

import ast
import re
import sys

from . import activity, verdict

_COMPARING_NAME = re.compile(r"assert|(^|_)(check|compare|verify|validate)(_|$)|close$")
_HANDLER = f"""
try:
    pass
except AssertionError:
    if not __import__("sys").modules["{__name__}"].is_passed_over():
        raise
"""


def is_passed_over() -> bool:
    """Tell whether the AssertionError that is being handled says nothing of the card."""
    error = sys.exc_info()[1]
    test = activity.current()
    if error is None or not test.has_read_values:
        return False
    return not verdict.finding_behind(error, test) and not verdict.is_wrong_shape_or_dtype(error, test)


def guard_comparisons(module: ast.Module) -> None:
    _Guard().visit(module)


class _Guard(ast.NodeTransformer):
    def visit_Assert(self, statement: ast.Assert) -> ast.stmt:
        return _guarded(statement)

    def visit_Expr(self, statement: ast.Expr) -> ast.stmt:
        if not isinstance(statement.value, ast.Call):
            return statement
        function = statement.value.func
        name = getattr(function, "attr", None) or getattr(function, "id", "")
        if _COMPARING_NAME.search(name):
            return _guarded(statement)
        return statement

    def visit_With(self, statement: ast.With) -> ast.AST:
        if any("raises" in ast.unparse(item).lower() for item in statement.items):
            return statement  # the test wants the error
        return self.generic_visit(statement)

    def visit_Try(self, statement: ast.Try) -> ast.AST:
        if any(handler.type and "AssertionError" in ast.unparse(handler.type) for handler in statement.handlers):
            return statement
        return self.generic_visit(statement)


def _guarded(statement: ast.stmt) -> ast.stmt:
    (guard,) = ast.parse(_HANDLER).body
    assert isinstance(guard, ast.Try)
    for node in ast.walk(guard):
        ast.copy_location(node, statement)
    guard.body = [statement]
    return guard
