"""Finds the variable or option that the tests take their device from, and the variables that they cannot do without."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torchmatrix._commands.init.proposal import Proposal
from torchmatrix._commands.init.runners import Runner
from torchmatrix._commands.init.source import Module, Source, keyword_of, last_name
from torchmatrix._vendors import device_words

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_DEVICE_VARIABLE = re.compile(r"(\w+_)?(?<!VISIBLE_)(?<!NUM_)DEVICES?(_TYPE|_NAME)?", re.IGNORECASE)
_DEVICE_OPTION = re.compile(r"--([\w-]+[-_])?(?<!num[-_])devices?")
_BACKEND_VARIABLE = re.compile(r"\w*(BACKEND|FRAMEWORK)S?")
# A job, a launcher of ranks or pytest sets these.
_SET_BY_OTHERS = re.compile(r"HOME|PATH|USER|(LOCAL_)?(RANK|WORLD_SIZE)|MASTER_\w+|PYTEST_\w+|TORCHMATRIX_\w+")
_NOT_TAKEN_FROM_RUNNER = re.compile(r"PATH|PYTHONPATH|(PIP|UV|COVERAGE)_\w+|\w+_VISIBLE_DEVICES")


@dataclass(frozen=True)
class _Read:
    name: str
    file: str
    default: object = None
    is_required: bool = False


def propose_variables(source: Source, test_code: Sequence[str], runner: Runner, proposal: Proposal) -> None:
    modules = [source.module(name) for name in test_code]
    reads: list[_Read] = []
    for module in modules:
        reads += _reads_in(module)

    if not _propose_device_variables(reads, proposal):
        _propose_device_option(modules, proposal)
    for name, value in runner.variables.items():
        if not _NOT_TAKEN_FROM_RUNNER.fullmatch(name):
            _set(name, value, f"{runner.origin} sets {name} for the tests.", proposal)

    set_by_tests = _set_in(modules)
    required = {read.name: read for read in reads if read.is_required and read.name not in set_by_tests}
    for read in required.values():
        if f"env.{read.name}" not in proposal.values:
            _propose_required(read, source, proposal)


def _set(name: str, value: str, reason: str, proposal: Proposal) -> None:
    if f"env.{name}" not in proposal.values:
        proposal.values[f"env.{name}"] = value
        proposal.reasons.append(reason)


def _propose_device_variables(reads: Sequence[_Read], proposal: Proposal) -> bool:
    """Map the variables that name a device, and tell whether there were any."""
    has_any = False
    for read in reads:
        default_is_device = not read.default or str(read.default).startswith(tuple(device_words()))
        if _DEVICE_VARIABLE.fullmatch(read.name) and default_is_device:
            _set(read.name, "{device}", f"{read.file} takes the device from {read.name}.", proposal)
            has_any = True
    return has_any


def _propose_device_option(modules: Sequence[Module], proposal: Proposal) -> None:
    for module in modules:
        for call in module.calls("addoption"):
            takes_text = module.value(keyword_of(call, "action")) in (None, "store", "append")
            is_number = last_name(keyword_of(call, "type") or ast.Pass()) == "int"
            for option in map(module.value, call.args):
                if takes_text and not is_number and _DEVICE_OPTION.fullmatch(str(option)):
                    # Only `env` fills in `{device}`.
                    reason = f"{module.name} takes the device from the option {option}."
                    _set("PYTEST_ADDOPTS", f"{option}={{device}}", reason, proposal)


def _propose_required(read: _Read, source: Source, proposal: Proposal) -> None:
    if _BACKEND_VARIABLE.fullmatch(read.name):
        backends = "torch"
        if read.name.endswith("S"):
            backends = "numpy,torch"
        _set(read.name, backends, f"{read.file} needs {read.name}, which gets what every stack has.", proposal)
        return
    assignment = re.compile(rf"""\b{read.name}(?:: +|=)["']?([\w.,/:-]+)["']?(\s|$)""")
    for name in [*source.matching(".github/workflows/*.y*ml"), ".gitlab-ci.yml", "Makefile"]:
        if match := assignment.search(source.text(name)):
            _set(read.name, match[1], f"{read.file} needs {read.name}, and {name} has a value for it.", proposal)
            return
    proposal.extend("pass-env", read.name)
    proposal.doubts.append(f"{read.file} needs the variable {read.name}. Export it, or give it a value in `env`.")


def _reads_in(module: Module) -> Iterator[_Read]:
    top_level = _unconditional_nodes(module)
    for node in module.nodes:
        default = None
        is_required = False
        match node:
            case ast.Call(function, [name_node, *more]) if _is_lookup(function):
                default = _default_of(node, more, module)
            case ast.Subscript(table, name_node, ast.Load()) if last_name(table) == "environ":
                is_required = node in top_level
            case ast.If(ast.Compare(name_node, [ast.NotIn()], [table]), [ast.Raise()]) if last_name(table) == "environ":
                is_required = True
            case _:
                continue
        name = module.value(name_node)
        if isinstance(name, str) and _NAME.fullmatch(name) and not _SET_BY_OTHERS.fullmatch(name):
            yield _Read(name, module.name, default, is_required)


def _is_lookup(function: ast.expr) -> bool:
    if isinstance(function, ast.Attribute) and function.attr == "get":
        return last_name(function.value) == "environ"
    return last_name(function) == "getenv"


def _default_of(call: ast.Call, more_arguments: Sequence[ast.expr], module: Module) -> object:
    node = keyword_of(call, "default")
    if more_arguments:
        node = more_arguments[0]
    if isinstance(node, ast.Constant) and node.value is not None:
        return str(node.value)
    return module.value(node)


def _unconditional_nodes(module: Module) -> set[ast.AST]:
    """Return the parts of the assignments that run whenever the module is imported."""
    nodes: set[ast.AST] = set()
    for statement in module.tree.body:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and not isinstance(statement.value, ast.IfExp):
            nodes.update(ast.walk(statement))
    return nodes


def _set_in(modules: Sequence[Module]) -> set[str]:
    """Return the variables that the tests set themselves."""
    names = set()
    for module in modules:
        for node in module.nodes:
            match node:
                case ast.Subscript(table, name_node, ast.Store()) if last_name(table) == "environ":
                    names.add(str(module.value(name_node)))
                case ast.Call(function, [name_node, *_]) if last_name(function) in ("setenv", "setdefault"):
                    names.add(str(module.value(name_node)))
    return names
