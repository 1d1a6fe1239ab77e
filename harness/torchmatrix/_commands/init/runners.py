"""Reads what tox or nox installs and sets for the project's pytest run."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from torchmatrix._commands.init.source import (
    Module,
    Source,
    calls_among,
    ini_sections,
    keyword_of,
    lines_of,
    table_at,
)

_RUNS_TESTS = re.compile(r"\b(py\.?test|unittest)\b")
_TOX_ROOT = re.compile(r"\{tox_?(inidir|root)\}(/|\{/\})?")
_TOX_CONDITION = re.compile(r"[\w!{},.-]+\s*:\s")
_OWN_EXTRAS = re.compile(r"\.(\[(.*)\])?")


@dataclass
class Runner:
    origin: str = ""  # the file; empty if neither tool runs the tests
    lines: list[str] = field(default_factory=list)  # as in a requirements file
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)

    def add_line(self, line: str) -> None:
        own_extras = _OWN_EXTRAS.fullmatch(line.removeprefix("-e").strip())
        if own_extras:
            self.extras += _names(own_extras[2])
        else:
            self.lines.append(re.sub(r"^-([rc])\s*", r"-\1 ", line))

    def add_variables(self, variables: Mapping[str, Any]) -> None:
        for name, value in variables.items():
            is_literal = isinstance(value, str) and "{" not in value
            if is_literal and re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                self.variables[name] = value


def read_runner(source: Source) -> Runner:
    return _from_tox(source) or _from_nox(source) or Runner()


def _from_tox(source: Source) -> Runner | None:
    in_pyproject = table_at(source.toml("pyproject.toml"), "tool", "tox")
    environments = [
        ("tox.ini", ini_sections(source.text("tox.ini")).get("testenv", {})),
        ("tox.toml", table_at(source.toml("tox.toml"), "env_run_base")),
        ("pyproject.toml", table_at(in_pyproject, "env_run_base")),
        ("pyproject.toml", ini_sections(str(in_pyproject.get("legacy_tox_ini", ""))).get("testenv", {})),
        ("setup.cfg", ini_sections(source.text("setup.cfg")).get("testenv", {})),
    ]
    for origin, settings in environments:
        if _RUNS_TESTS.search(str(settings.get("commands"))):
            return _read_tox_environment(origin, settings)
    return None


def _read_tox_environment(origin: str, settings: Mapping[str, Any]) -> Runner:
    runner = Runner(origin)
    for line in _tox_lines(settings.get("deps")):
        runner.add_line(line)
    for line in _tox_lines(settings.get("extras")):
        runner.extras += _names(line)
    for line in _tox_lines(settings.get("dependency_groups")):
        runner.groups += _names(line)
    variables = settings.get("set_env", settings.get("setenv"))
    runner.add_variables(table_at(variables))
    for line in lines_of(variables):
        name, equals_sign, value = line.partition("=")
        if equals_sign:
            runner.add_variables({name.strip(): value.strip()})
    return runner


def _tox_lines(value: Any) -> list[str]:
    """List the lines that hold for every environment, and need no substitution but the project's folder."""
    lines = [_TOX_ROOT.sub("", line) for line in lines_of(value)]
    return [line for line in lines if "{" not in line and not _TOX_CONDITION.match(line)]


def _from_nox(source: Source) -> Runner | None:
    noxfile = source.module("noxfile.py")
    functions = [node for node in noxfile.tree.body if isinstance(node, ast.FunctionDef)]
    for function in sorted(functions, key=lambda function: not function.name.startswith("test")):
        for call in calls_among(ast.walk(function), "run"):
            if any(map(_RUNS_TESTS.fullmatch, _words(call, noxfile))):
                return _read_nox_session(function, call, noxfile)
    return None


def _read_nox_session(function: ast.FunctionDef, test_call: ast.Call, noxfile: Module) -> Runner:
    runner = Runner(noxfile.name)
    runner.add_variables(table_at(noxfile.value(keyword_of(test_call, "env"))))
    for call in calls_among(ast.walk(function), "dependency_groups"):
        runner.groups += _words(call, noxfile)
    for call in calls_among(ast.walk(function), "install"):
        previous = ""
        for word in _words(call, noxfile):
            if previous in ("-r", "-c"):
                runner.add_line(f"{previous} {word}")
            elif previous == "--group":
                runner.groups.append(word)
            elif "://" not in word or not previous.startswith("-"):
                _add_install_argument(word, runner)
            previous = word
    return runner


def _add_install_argument(word: str, runner: Runner) -> None:
    if word.startswith("--group="):
        runner.groups.append(word.removeprefix("--group="))
    elif re.match(r"[^-]|-[erc].", word):
        runner.add_line(word)


def _words(call: ast.Call, module: Module) -> list[str]:
    """List the arguments of a call, less those that only a run would tell."""
    words = []
    for argument in call.args:
        if isinstance(argument, ast.Starred):
            words += lines_of(module.value(argument.value))
        elif isinstance(module.value(argument), str):
            words.append(module.value(argument))
    return words


def _names(text: str | None) -> list[str]:
    return re.findall(r"[\w.-]+", text or "")
