"""Names the pytest plugins that a suite's options, marks and fixtures need."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torchmatrix._commands.init.need import Need
from torchmatrix._commands.init.source import Module, Source, last_name
from torchmatrix._commands.init.suite import Suite


@dataclass(frozen=True)
class _Plugin:
    package: str
    options: Sequence[str] = ()  # how its options and its ini keys start
    marks: Sequence[str] = ()
    fixtures: Sequence[str] = ()


_PLUGINS = (
    _Plugin("hypothesis", options=["--hypothesis"]),
    _Plugin("jaxtyping", options=["--jaxtyping"]),
    _Plugin("nbmake", options=["--nbmake"]),
    _Plugin("nbval", options=["--nbval"]),
    _Plugin("pytest-asyncio", options=["--asyncio", "asyncio_"], marks=["asyncio"]),
    _Plugin("pytest-benchmark", options=["--benchmark"], fixtures=["benchmark"]),
    _Plugin("pytest-cov", options=["--cov", "--no-cov"], marks=["no_cover"]),
    _Plugin("pytest-dependency", marks=["dependency"]),
    _Plugin("pytest-doctestplus", options=["--doctest-plus", "--doctest-rst", "doctest_plus"]),
    _Plugin("pytest-env", options=["env"]),
    _Plugin("pytest-forked", options=["--forked"], marks=["forked"]),
    _Plugin("pytest-html", options=["--html"]),
    _Plugin("pytest-httpserver", fixtures=["httpserver"]),
    _Plugin("pytest-instafail", options=["--instafail"]),
    _Plugin("pytest-mock", fixtures=["mocker"]),
    _Plugin("pytest-order", marks=["order"]),
    _Plugin("pytest-randomly", options=["--randomly"]),
    _Plugin("pytest-regressions", fixtures=["data_regression", "file_regression", "num_regression"]),
    _Plugin("pytest-repeat", options=["--count"], marks=["repeat"]),
    _Plugin("pytest-reportlog", options=["--report-log"]),
    _Plugin("pytest-rerunfailures", options=["--reruns", "--only-rerun"], marks=["flaky"]),
    _Plugin("pytest-socket", options=["--disable-socket", "--allow-hosts"]),
    _Plugin("pytest-timeout", options=["--timeout", "timeout"], marks=["timeout"]),
    _Plugin("requests-mock", fixtures=["requests_mock"]),
    _Plugin("typeguard", options=["--typeguard"]),
    _Plugin("xdoctest", options=["--xdoc"]),
)


def needed_plugins(source: Source, suite: Suite) -> list[Need]:
    modules = [source.module(name) for name in [*suite.conftests, *suite.tests]]
    options = _foreign_options(suite, modules)
    marks = _foreign_marks(suite, modules)
    fixtures = _foreign_fixtures(modules)

    needs = []
    for text in suite.config.words("required_plugins"):
        needs.append(Need(text, f"pytest's config requires `{text}`"))
    for plugin in _PLUGINS:
        for option in options:
            if option.startswith(tuple(plugin.options)):
                needs.append(Need(plugin.package, f"pytest's option `{option}` needs a plugin"))
        for mark in marks.intersection(plugin.marks):
            needs.append(Need(plugin.package, f"The mark `{mark}` needs a plugin"))
        for fixture in sorted(fixtures.intersection(plugin.fixtures)):
            needs.append(Need(plugin.package, f"The fixture `{fixture}` needs a plugin"))
    return needs


def _foreign_options(suite: Suite, modules: Sequence[Module]) -> list[str]:
    """List the configured options and ini keys that the suite does not define itself."""
    options = set(suite.config.options)
    for word in suite.config.words("addopts"):
        if word.startswith("--"):
            options.add(word.partition("=")[0])
    for module in modules:
        options.difference_update(_arguments_of(module, "addoption", "addini"))
    return sorted(options)


def _foreign_marks(suite: Suite, modules: Sequence[Module]) -> set[str]:
    """Return the marks that the suite uses and does not register."""
    marks = set()
    registrations = [str(suite.config.options.get("markers", ""))]
    for module in modules:
        registrations += _arguments_of(module, "addinivalue_line")
        for node in module.nodes:
            if isinstance(node, ast.Attribute) and last_name(node.value) == "mark":
                marks.add(node.attr)
    return marks - set(re.findall(r"(?m)(?:^|['\"])\s*(\w+)", "\n".join(registrations)))


def _foreign_fixtures(modules: Sequence[Module]) -> set[str]:
    """Return the parameters of tests that the suite neither defines as a function nor parametrizes."""
    parameters: set[str] = set()
    defined = set()
    for module in modules:
        for text in _arguments_of(module, "parametrize"):
            defined.update(re.findall(r"\w+", text))
        for node in module.nodes:
            if isinstance(node, ast.FunctionDef):
                defined.add(node.name)
                if node.name.startswith("test"):
                    parameters.update(argument.arg for argument in node.args.args)
    return parameters - defined


def _arguments_of(module: Module, *function_names: str) -> Iterator[str]:
    """Yield the strings that are written out as arguments of these functions."""
    for call in module.calls(*function_names):
        for argument in call.args:
            if isinstance(argument, ast.Constant) and isinstance(argument.value, str):
                yield argument.value
