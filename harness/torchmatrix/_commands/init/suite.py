"""Finds a project's tests, and the options that make pytest collect them and nothing else."""

import ast
import glob
import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import plural
from torchmatrix._commands.init.proposal import Proposal, in_words
from torchmatrix._commands.init.source import Module, Source, last_name, matches
from torchmatrix._project.pytest_config import DEFAULT_PYTHON_FILES, PytestConfig, find_config

_OTHER_TEST_FILES = ("*_tests.py", "tests_*.py", "tests.py", "test.py")
_TEST_FOLDERS = {"tests", "test", "testing", "unittests", "unit_tests"}
_FOLDERS_WITHOUT_TESTS = ("bench", "benchmark", "benchmarks", "doc", "docs", "example", "examples", "scripts")


@dataclass(frozen=True)
class Suite:
    config: PytestConfig
    tests: Sequence[str]
    conftests: Sequence[str]


def find_suite(source: Source, proposal: Proposal) -> Suite:
    config = find_config(source.root)
    python_files = _searched_files(source, config)
    folders = _configured_folders(source, config)
    if not folders:
        folders = _guess_folders(source, python_files)
        _propose_folders(folders, python_files, source, config, proposal)
    candidates = [name for name in python_files if _is_within(name, folders)]

    patterns = config.python_files
    tests = _matching(candidates, patterns)
    if not tests or "python_files" not in config.options:
        tests += _propose_patterns(source, candidates, patterns, proposal)
    if not tests and not _runs_doctests(config):
        raise UsageError(f"{source.root} has no tests. Run `init` in the project's folder, or name it with --project.")
    proposal.reasons.insert(0, f"The tests are {plural(len(tests), 'file')} in {in_words(_places(tests, folders))}.")
    return Suite(config, tests, _conftests(source, tests))


def _searched_files(source: Source, config: PytestConfig) -> list[str]:
    """List the Python files, less those in the folders that pytest does not enter."""
    skipped_folders = config.norecursedirs
    names = []
    for name in source.matching("*.py"):
        folders = [str(folder) for folder in PurePosixPath(name).parents[:-1]]
        if not _matching(folders, skipped_folders):
            names.append(name)
    return names


def _configured_folders(source: Source, config: PytestConfig) -> list[str]:
    folders: list[str] = []
    if config.rootdir == source.root:  # or else pytest does not read `testpaths`
        for pattern in config.words("testpaths"):
            folders += map(os.path.normpath, glob.glob(pattern, root_dir=source.root, recursive=True))
    return folders


def _guess_folders(source: Source, python_files: Sequence[str]) -> list[str]:
    """List the top folders and files that hold tests, but for examples, benchmarks and the like."""
    named_like_tests = _matching(python_files, [*DEFAULT_PYTHON_FILES, *_OTHER_TEST_FILES])
    in_test_folders = [name for name in python_files if not _TEST_FOLDERS.isdisjoint(name.split("/"))]
    tops = _tops_with_tests(in_test_folders, source)
    if tops:  # then a `test_utils.py` within the package is no test
        named_like_tests = [name for name in named_like_tests if "/" not in name]
    return sorted(tops | _tops_with_tests(named_like_tests, source)) or ["."]


def _tops_with_tests(names: Sequence[str], source: Source) -> set[str]:
    tops = set()
    for name in names:
        top = name.partition("/")[0]
        if top not in tops and top not in _FOLDERS_WITHOUT_TESTS and _defines_tests(source.module(name)):
            tops.add(top)
    return tops


def _propose_folders(
    folders: Sequence[str], python_files: Sequence[str], source: Source, config: PytestConfig, proposal: Proposal
) -> None:
    """Keep pytest to the folders, if it would otherwise import scripts that are no tests."""
    outside = [name for name in python_files if not _is_within(name, folders)]
    if not _runs_doctests(config):
        outside = _matching(outside, config.python_files)
    if not outside:
        return
    if config.rootdir == source.root:
        # Unlike a path among the arguments, this gives way to a path that is typed after `--`.
        proposal.extend("pytest-args", "-o", f"testpaths={shlex.join(folders)}")
    else:
        proposal.extend("pytest-args", *folders)
    proposal.reasons.append(f"pytest is kept to {in_words(list(folders))}, as it would also import {outside[0]}.")


def _propose_patterns(
    source: Source, candidates: Sequence[str], patterns: Sequence[str], proposal: Proposal
) -> list[str]:
    """Make pytest collect the test files that are named otherwise, and return them."""
    collected = set(_matching(candidates, patterns))
    others = [name for name in candidates if name not in collected]
    if collected:  # then a file with an odd name is more likely to hold base classes
        others = _matching(others, _OTHER_TEST_FILES)
    missed = [name for name in others if _defines_tests(source.module(name))]
    if not missed:
        return []
    more_patterns = sorted({_pattern_for(name) for name in missed})
    proposal.extend("pytest-args", "-o", f"python_files={' '.join([*patterns, *more_patterns])}")
    proposal.reasons.append(f"pytest would not collect {in_words(missed, 2)}, so `python_files` is widened.")
    return missed


def _pattern_for(name: str) -> str:
    for pattern in _OTHER_TEST_FILES:
        if matches(name, [pattern]):
            return pattern
    return re.sub(r"[^\w.-]", "?", PurePosixPath(name).name)  # pytest splits the patterns as a shell would


def _defines_tests(module: Module) -> bool:
    for statement in module.tree.body:
        if _is_test_function(statement) and not _is_script(module):
            return True
        if isinstance(statement, ast.ClassDef):
            class_names = [statement.name, *map(last_name, statement.bases)]
            if any("Test" in name for name in class_names):
                return True
    return False


def _is_script(module: Module) -> bool:
    """Tell whether a module evaluates a model, as the `test.py` of a research project does."""
    return any(module.calls("ArgumentParser"))


def _is_test_function(node: ast.AST) -> bool:
    return isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test")


def _runs_doctests(config: PytestConfig) -> bool:
    return any(word.startswith(("--doctest-modules", "--xdoctest")) for word in config.words("addopts"))


def _conftests(source: Source, tests: Sequence[str]) -> list[str]:
    names = []
    for name in source.matching("conftest.py"):
        folder = str(PurePosixPath(name).parent)
        if any(_is_within(test, [folder]) for test in tests):
            names.append(name)
    return names


def _places(tests: Sequence[str], folders: Sequence[str]) -> list[str]:
    return [f"`{folder}`" for folder in folders if not tests or any(_is_within(test, [folder]) for test in tests)]


def _is_within(name: str, folders: Sequence[str]) -> bool:
    return any(folder == "." or f"{name}/".startswith(f"{folder}/") for folder in folders)


def _matching(names: Sequence[str], patterns: Sequence[str]) -> list[str]:
    return [name for name in names if matches(name, patterns)]
