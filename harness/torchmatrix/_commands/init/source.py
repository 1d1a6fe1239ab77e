"""Reads a project's files as data. Python files are parsed, and never run."""

import ast
import configparser
import fnmatch
import functools
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from torchmatrix._base.text import read_text
from torchmatrix._options.toml import read_toml


class Source:
    """The files that a job would get, by their names relative to the project."""

    def __init__(self, root: Path, names: Iterable[str]) -> None:
        self.root = root
        self.names = sorted(name for name in names if not name.startswith("../") and (root / name).is_file())
        self._name_set = set(self.names)
        self._modules: dict[str, Module] = {}

    def has(self, name: str | PurePosixPath) -> bool:
        return str(name) in self._name_set

    def matching(self, pattern: str) -> list[str]:
        """List the files whose path ends in a glob pattern."""
        return [name for name in self.names if matches(name, [pattern])]

    def text(self, name: str) -> str:
        """Return a file's text, which is empty if there is no such file."""
        if not self.has(name):
            return ""
        return read_text(self.root / name)

    def toml(self, name: str) -> dict[str, Any]:
        if not self.has(name):
            return {}
        return read_toml(self.root / name)

    def module(self, name: str) -> "Module":
        """Parse a Python file. One that is absent or broken counts as empty, since pytest will report it."""
        if name not in self._modules:
            try:
                with warnings.catch_warnings(action="ignore"):
                    tree = ast.parse((self.root / name).read_bytes())
            except (OSError, SyntaxError, ValueError, RecursionError):
                tree = ast.parse("")
            self._modules[name] = Module(name, tree)
        return self._modules[name]


class Module:
    def __init__(self, name: str, tree: ast.Module) -> None:
        self.name = name
        self.tree = tree

    @functools.cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.tree))

    def calls(self, *function_names: str) -> Iterator[ast.Call]:
        return calls_among(self.nodes, *function_names)

    def value(self, node: ast.AST | None) -> Any:
        """Work out the text, list or table that an expression stands for. Return None if only a run would tell."""
        return _evaluate(node, self._constants)

    @functools.cached_property
    def _constants(self) -> dict[str, Any]:
        """Follow the assignments from top to bottom, whatever their scope or condition."""
        constants: dict[str, Any] = {}
        statements = [node for node in self.nodes if isinstance(node, ast.stmt)]
        for statement in sorted(statements, key=lambda node: node.end_lineno or 0):
            _apply(statement, constants)
        return constants


def _apply(statement: ast.stmt, constants: dict[str, Any]) -> None:
    match statement:
        case ast.Assign(targets=[ast.Name(name)], value=value) | ast.AnnAssign(target=ast.Name(name), value=value):
            constants[name] = _evaluate(value, constants)
        case ast.AugAssign(target=ast.Name(name), op=ast.Add(), value=value):
            constants[name] = _add(constants.get(name), _evaluate(value, constants))
        case ast.Assign(targets=[ast.Subscript(ast.Name(name), ast.Constant(key))], value=value):
            if isinstance(constants.get(name), dict):
                constants[name][key] = _evaluate(value, constants)
        case ast.FunctionDef(name=name):
            returns = [node for node in ast.walk(statement) if isinstance(node, ast.Return)]
            if len(returns) == 1:
                constants[f"{name}()"] = _evaluate(returns[0].value, constants)


def _evaluate(node: ast.AST | None, constants: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.Name(name):
            return constants.get(name)
        case ast.List(elements) | ast.Tuple(elements):
            return _evaluate_list(elements, constants)
        case ast.Dict(keys, values):
            return _evaluate_table(zip(keys, values, strict=True), constants)
        case ast.Call(ast.Name("dict"), [], keywords):
            return _evaluate_table([(ast.Constant(keyword.arg), keyword.value) for keyword in keywords], constants)
        case ast.Call(ast.Name(name), [], []):
            return constants.get(f"{name}()")
        case ast.BinOp(left, ast.Add(), right):
            return _add(_evaluate(left, constants), _evaluate(right, constants))
        case ast.Subscript(ast.Name(name), ast.Constant(key)) if isinstance(constants.get(name), dict):
            return constants[name].get(key)
    return None


def _evaluate_list(elements: Iterable[ast.expr], constants: Mapping[str, Any]) -> list[str] | None:
    texts = []
    for element in elements:
        if isinstance(element, ast.Starred):
            items = _evaluate(element.value, constants)
        else:
            items = [_evaluate(element, constants)]
        if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
            return None
        texts += items
    return texts


def _evaluate_table(pairs: Iterable[tuple[ast.expr | None, ast.expr]], constants: Mapping[str, Any]) -> dict[str, Any]:
    table = {}
    for key_node, value_node in pairs:
        key = _evaluate(key_node, constants)
        if isinstance(key, str):
            table[key] = _evaluate(value_node, constants)
    return table


def _add(left: Any, right: Any) -> Any:
    match left, right:
        case (str(), str()) | (list(), list()):
            return left + right
    return None


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Match as pytest does: a pattern with a slash against the end of the path, and any other against the name."""
    for pattern in patterns:
        if "/" in pattern and fnmatch.fnmatchcase(f"/{name}", f"*/{pattern}"):
            return True
        if fnmatch.fnmatchcase(name.rpartition("/")[2], pattern):
            return True
    return False


def last_name(node: ast.AST) -> str:
    """Return the last word of a dotted name, or of the name that is called. Anything else gives an empty string."""
    match node:
        case ast.Name(name) | ast.Attribute(attr=name):
            return name
        case ast.Call(function):
            return last_name(function)
    return ""


def calls_among(nodes: Iterable[ast.AST], *function_names: str) -> Iterator[ast.Call]:
    """Yield the calls of the functions or methods with these names."""
    for node in nodes:
        if isinstance(node, ast.Call) and last_name(node.func) in function_names:
            yield node


def keyword_of(call: ast.Call, name: str) -> ast.expr | None:
    for keyword in call.keywords:
        if keyword.arg == name:
            return keyword.value
    return None


def ini_sections(text: str) -> dict[str, dict[str, str]]:
    """Parse an INI file. A broken one counts as empty, since the tool that owns it will report it."""
    parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    try:
        parser.read_string(text)
    except configparser.Error:
        return {}
    return {name: dict(parser[name]) for name in parser.sections()}


def table_at(document: Any, *keys: str) -> dict[str, Any]:
    """Return a nested table, which is empty if it is absent or is no table."""
    if not isinstance(document, dict):
        return {}
    if not keys:
        return document
    return table_at(document.get(keys[0]), *keys[1:])


def lines_of(value: Any) -> list[str]:
    """Return the strings of a list, or the lines of a string, without blank ones."""
    if isinstance(value, str):
        value = value.splitlines()
    if not isinstance(value, list):
        return []
    return [line.strip() for line in value if isinstance(line, str) and line.strip()]
