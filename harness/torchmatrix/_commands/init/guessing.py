"""Works out the whole config, one subject after another."""

import dataclasses
from pathlib import Path

from torchmatrix._base.files import RESULTS_MARKER
from torchmatrix._commands.init.declarations import Declaration, Kind, declaration_of_lines, read_declared
from torchmatrix._commands.init.dependencies import Dependencies
from torchmatrix._commands.init.imports import Imports, follow_imports, propose_python_path
from torchmatrix._commands.init.need import Need
from torchmatrix._commands.init.plugins import needed_plugins
from torchmatrix._commands.init.proposal import Proposal
from torchmatrix._commands.init.runners import Runner, read_runner
from torchmatrix._commands.init.source import Source
from torchmatrix._commands.init.stacks import propose_stacks
from torchmatrix._commands.init.suite import find_suite
from torchmatrix._commands.init.variables import propose_variables
from torchmatrix._options.load import LoadedConfig
from torchmatrix._project import files
from torchmatrix._project.package_names import requirement_for
from torchmatrix._stacks import catalog, locks
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import Target
from torchmatrix._vendors import CPU

_OTHER_OUT = "torchmatrix-results"


def guess(config: LoadedConfig) -> Proposal:
    source = Source(config.folder, files.from_folder(config.folder, config).files)
    proposal = Proposal(values={"stacks": []})  # so that it is the first line
    suite = find_suite(source, proposal)
    imports = follow_imports(source, [*suite.conftests, *suite.tests])
    runner = read_runner(source)

    cpu = catalog.get(CPU.name, config)
    declared = read_declared(source, Target(cpu.python))
    propose_python_path(source, suite, imports, declared.is_installed, proposal)

    runner_lines = _runner_lines(runner, source, Target(cpu.python))
    declared = dataclasses.replace(declared, declarations=[*runner_lines, *declared.declarations])
    dependencies = Dependencies(declared, _packages_of(cpu, config), proposal)
    dependencies.take_test_lists(runner, runner_lines)
    dependencies.add_missing([*needed_plugins(source, suite), *_needed_imports(source, imports)])

    propose_variables(source, list(filter(_is_test_code, imports.own_files)), runner, proposal)
    propose_stacks(dependencies.torch_versions(), declared.pythons, config, proposal)
    _propose_out(config.folder, proposal)
    return proposal


def _runner_lines(runner: Runner, source: Source, target: Target) -> list[Declaration]:
    """Make a list of each line, so that one line that does not fit a stack does not cost the others."""
    declarations = []
    for line in runner.lines:
        declarations.append(declaration_of_lines(Kind.OTHER, line, runner.origin, [line], source, target))
    return declarations


def _packages_of(stack: Stack, config: LoadedConfig) -> dict[str, str]:
    stored = locks.stored(stack, Target(stack.python), config.path("locks"))
    if stored is None:
        return {}
    return dict(stored.lock.versions)


def _needed_imports(source: Source, imports: Imports) -> list[Need]:
    """List the packages that the tests import, and those that setup.py or the library itself does."""
    entry_points = [str(folder / package / "__init__.py") for package, folder in imports.own_packages.items()]
    always_imported = follow_imports(source, ["setup.py", *entry_points]).third_party
    needs = []
    for module, file_name in {**always_imported, **imports.third_party}.items():
        requirement = requirement_for(module)
        is_optional = module not in always_imported and not _is_test_code(file_name)
        if requirement.isascii() and requirement == requirement.strip("-"):  # or else no package has such a name
            needs.append(Need(requirement, f"{file_name} imports `{module}`", is_optional))
    return needs


def _is_test_code(file_name: str) -> bool:
    return "test" in file_name.lower()


def _propose_out(root: Path, proposal: Proposal) -> None:
    results = root / "results"
    if results.exists() and not (results / RESULTS_MARKER).exists():
        proposal.values["out"] = _OTHER_OUT
        proposal.reasons.append(f"The project has its own `results`, so the reports go to `{_OTHER_OUT}`.")
