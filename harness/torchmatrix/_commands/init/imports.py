"""Follows the imports that are sure to run, from the tests through the project's own modules."""

import ast
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from torchmatrix._commands.init.proposal import Proposal
from torchmatrix._commands.init.source import Source, last_name
from torchmatrix._commands.init.suite import Suite

_ROOT = PurePosixPath()
_SOURCE_SUFFIXES = (".py", ".pyx", ".pyi")
_BUILT_IN_PLUGINS = ("pytester", "doctest", "subtests")


@dataclass
class Imports:
    third_party: dict[str, str] = field(default_factory=dict)  # each module, with the first file that imports it
    own_files: list[str] = field(default_factory=list)  # those that were reached, with those that were started from
    own_packages: dict[str, PurePosixPath] = field(default_factory=dict)  # each with the folder that it lies in


def follow_imports(source: Source, start: Sequence[str]) -> Imports:
    folders_of = _folders_by_module(source)
    imports = Imports(own_files=list(start))
    seen = set(start)
    for name in imports.own_files:  # it grows
        for module in _imported_by(source.module(name).tree.body):
            folder = _locate(module, name, folders_of, source, imports)
            if folder is None:
                continue
            for reached in _files_of(module.lstrip("."), folder, source):
                if reached not in seen:
                    seen.add(reached)
                    imports.own_files.append(reached)
    return imports


def _locate(
    module: str, importer: str, folders_of: Mapping[str, set[PurePosixPath]], source: Source, imports: Imports
) -> PurePosixPath | None:
    """Note whose a module is. Return the folder at which its name starts, if it is the project's own."""
    level = len(module) - len(module.lstrip("."))
    if level:
        return PurePosixPath(*PurePosixPath(importer).parts[:-level])
    top = module.partition(".")[0]
    if top in sys.stdlib_module_names:
        return None
    folder = _own_folder(top, importer, folders_of.get(top, set()), source)
    if folder is None:
        imports.third_party.setdefault(top, importer)
    else:
        imports.own_packages.setdefault(top, folder)
    return folder


def _folders_by_module(source: Source) -> dict[str, set[PurePosixPath]]:
    """Map every name that could be imported from some folder of the project to those folders."""
    folders = defaultdict(set)
    for name in source.names:
        if name.endswith(_SOURCE_SUFFIXES):
            path = PurePosixPath(name)
            for part in (path, *path.parents[:-1]):
                folders[part.stem].add(part.parent)
    for call in source.module("setup.py").calls("Extension", "CppExtension", "CUDAExtension", "Pybind11Extension"):
        for argument in [*call.args[:1], *(keyword.value for keyword in call.keywords if keyword.arg == "name")]:
            folders[str(source.module("setup.py").value(argument))].add(_ROOT)
    return folders


def _own_folder(top: str, importer: str, folders: set[PurePosixPath], source: Source) -> PurePosixPath | None:
    """Return the folder from which a module of the project is imported, or None if the module is someone else's."""
    above_importer = PurePosixPath(importer).parents
    for folder in sorted(folders, key=lambda folder: (folder not in above_importer, len(folder.parts), folder)):
        # Neither `mylib/torch.py` nor a bare folder such as `examples/transformers` hides the real package.
        if folder != _ROOT and source.has(folder / "__init__.py"):
            continue
        is_module = source.has(folder / f"{top}.py") or source.has(folder / top / "__init__.py")
        if is_module or folder in above_importer or folder.name == "src":
            return folder
    return None


def _files_of(module: str, folder: PurePosixPath, source: Source) -> Iterator[str]:
    """Yield the files that importing a dotted name runs."""
    path = folder
    for part in module.split("."):
        path /= part
        for name in (f"{path}/__init__.py", f"{path}.py"):
            if source.has(name):
                yield name


def _imported_by(statements: Sequence[ast.stmt]) -> Iterator[str]:
    """Yield the dotted names that are imported under no `if`, no `try` and no chance of a skip."""
    for statement in statements:
        match statement:
            case ast.Import(aliases):
                yield from (alias.name for alias in aliases)
            case ast.ImportFrom(None, aliases, level):
                yield from ("." * level + alias.name for alias in aliases)
            case ast.ImportFrom(module, aliases, level):
                yield from ("." * level + f"{module}.{alias.name}" for alias in aliases)
            case ast.Assign([ast.Name("pytest_plugins")], value):
                yield from _plugin_modules(value)
            case ast.ClassDef() | ast.FunctionDef():
                if _is_unconditional_test_with_imports(statement):
                    yield from _imported_by(statement.body)
            case _ if _may_skip(statement):
                return


def _plugin_modules(value: ast.expr) -> Iterator[str]:
    for node in ast.walk(value):
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value not in _BUILT_IN_PLUGINS:
            yield node.value


def _is_unconditional_test_with_imports(definition: ast.ClassDef | ast.FunctionDef) -> bool:
    # Most tests import nothing, and searching them all for a skip would take long.
    if not any(isinstance(node, ast.Import | ast.ImportFrom | ast.FunctionDef) for node in definition.body):
        return False
    decorators = {last_name(decorator) for decorator in definition.decorator_list}
    return definition.name.lower().startswith("test") and decorators <= {"parametrize"}


def _may_skip(statement: ast.stmt) -> bool:
    return any(last_name(node) in ("skip", "skipTest", "importorskip") for node in ast.walk(statement))


def propose_python_path(source: Source, suite: Suite, imports: Imports, is_installed: bool, proposal: Proposal) -> None:
    """Put on the path what `python -m pytest` or an installation would, and plain `pytest` does not."""
    if "pythonpath" in suite.config.options or suite.config.rootdir != source.root:
        return
    on_path = {_base_folder(name, source) for name in [*suite.conftests, *suite.tests]}
    test_tops = {PurePosixPath(name).parts[0] for name in suite.tests}
    missing: dict[str, str] = {}
    for package, folder in imports.own_packages.items():
        if folder in on_path or str(folder) not in (".", "src"):
            continue
        if not is_installed or (package in test_tops and "test" in package):
            missing.setdefault(str(folder), package)
    if missing:
        proposal.extend("pytest-args", "-o", f"pythonpath={' '.join(missing)}")
    for folder_name, package in missing.items():
        proposal.reasons.append(f"The tests import `{package}`, which is not installed, from `{folder_name}`.")


def _base_folder(name: str, source: Source) -> PurePosixPath:
    """Return the folder that pytest puts on the path for a file: the nearest one that is no package."""
    for folder in PurePosixPath(name).parents:
        if not source.has(folder / "__init__.py"):
            return folder
    return _ROOT / ".."
