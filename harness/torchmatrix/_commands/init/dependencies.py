"""Chooses the extras, groups and requirements that the tests need."""

import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from torchmatrix._commands.init.declarations import Declaration, Declared, Kind
from torchmatrix._commands.init.need import Need
from torchmatrix._commands.init.proposal import Proposal, in_words
from torchmatrix._commands.init.runners import Runner
from torchmatrix._options.values import USUAL_TEST_NAMES
from torchmatrix._project.layer import AGENT_REQUIREMENTS
from torchmatrix._project.package_names import provider
from torchmatrix._vendors import is_part_of_torch

_TEST_WORDS = {*USUAL_TEST_NAMES, "pytest", "unittest", "unittests"}
_FILLER_WORDS = {"ci", "deps", "dev", "in", "pip", "reqs", "requirement", "requirements", "requires", "txt", "unit"}
_TORCH_COMPANIONS = ("torchaudio", "torchcodec", "torchvision")
# Beyond this, they are those of a large project's optional parts, which seldom resolve together.
_MOST_OPTIONAL_PACKAGES = 12


class Dependencies:
    """Takes whole the lists that are meant for the tests, and from the other lists only what the tests need."""

    def __init__(self, declared: Declared, stack_packages: Mapping[str, str], proposal: Proposal) -> None:
        self._declared = declared
        self._stack_packages = stack_packages
        self._proposal = proposal
        self._taken = [entry for entry in declared.declarations if entry.kind is Kind.ALWAYS]

    def torch_versions(self) -> SpecifierSet:
        """Return the versions of torch that everything taken so far allows."""
        versions = SpecifierSet()
        for declaration in self._taken:
            if "torch" in declaration.requirements:
                versions &= declaration.requirements["torch"].specifier
        return versions

    def take_test_lists(self, runner: Runner, runner_lines: Sequence[Declaration]) -> None:
        self._take_named(Kind.EXTRA, runner.extras, runner.origin)
        self._take_named(Kind.GROUP, runner.groups, runner.origin)
        for declaration in runner_lines:
            if self._is_usable(declaration):
                self._taken.append(declaration)
                self._proposal.extend("deps", declaration.name)
                self._proposal.reasons.append(f"{runner.origin} installs `{declaration.name}` for the tests.")
        if not self._has_test_list():
            self._take_test_file()
        self._add_git_sources()

    def _take_named(self, kind: Kind, named_by_runner: Sequence[str], runner_origin: str) -> None:
        """Take the extras, or the groups, that are for tests. Name them only if a run would choose others."""
        declarations = self._of_kind(kind)
        runner_names = set(map(canonicalize_name, named_by_runner))
        default_names = [entry.name for entry in declarations if entry.name in USUAL_TEST_NAMES]
        test_names = default_names or [entry.name for entry in declarations if _is_for_tests(entry)]
        names = []
        for declaration in declarations:
            if declaration.name not in {*runner_names, *test_names} or not self._is_usable(declaration):
                continue
            names.append(declaration.name)
            self._taken.append(declaration)
            if declaration.name in runner_names:
                self._proposal.reasons.append(f"{runner_origin} installs {declaration.origin} for the tests.")
            else:
                self._proposal.reasons.append(f"The tests' requirements are in {declaration.origin}.")
        if names != default_names:
            self._proposal.extend(kind.value, *names)

    def _take_test_file(self) -> None:
        """Take the requirements file for tests that has the shortest name."""
        for declaration in sorted(self._of_kind(Kind.FILE), key=lambda entry: len(entry.name)):
            if _is_for_tests(declaration) and self._is_usable(declaration):
                self._taken.append(declaration)
                self._proposal.extend("deps", f"-r {shlex.quote(declaration.name)}")
                self._proposal.reasons.append(f"The tests' requirements are in {declaration.origin}.")
                return

    def _add_git_sources(self) -> None:
        for name, text in self._declared.git_sources.items():
            if any(name in declaration.requirements for declaration in self._taken) and not is_part_of_torch(name):
                self._proposal.extend("deps", text)
                self._proposal.reasons.append(f"{name} comes from git, as `tool.uv.sources` says.")

    def _has_test_list(self) -> bool:
        return any(entry.kind is not Kind.ALWAYS or _is_for_tests(entry) for entry in self._taken)

    def _of_kind(self, kind: Kind) -> list[Declaration]:
        return [declaration for declaration in self._declared.declarations if declaration.kind is kind]

    def _is_usable(self, declaration: Declaration) -> bool:
        """Tell whether a list can be taken whole, and tell the user why if not."""
        obstacle = _obstacle(declaration)
        if obstacle:
            self._proposal.doubts.append(f"Only what the tests need is taken from {declaration.origin}: {obstacle}")
        return not obstacle

    def add_missing(self, needs: Sequence[Need]) -> None:
        """Add the packages that nothing taken provides."""
        missing = {need.requirement: need for need in reversed(needs) if not self._is_provided(need.requirement)}
        if self._has_test_list() and len(missing) > _MOST_OPTIONAL_PACKAGES:
            self._proposal.doubts.append(
                f"Some tests need {in_words(sorted(missing))}, which the tests' own requirements leave out. "
                "Add those that you want to `deps`, or select tests with `pytest-args`."
            )
            return

        names_by_origin = defaultdict(list)
        for text in sorted(missing):
            home = self._home_of(_name_of(text))
            if home is None:
                self._add_undeclared(missing[text])
            else:
                name = provider(_name_of(text), home.requirements)
                self._proposal.extend("deps", self._as_declared(name, home))
                names_by_origin[home.origin].append(name)
        for origin, names in names_by_origin.items():
            self._proposal.reasons.append(f"The tests need {in_words(names)} from {origin}.")

    def _add_undeclared(self, need: Need) -> None:
        if need.is_optional:
            self._proposal.doubts.append(f"{need.cause}, which nothing declares. If it is missing, add it to `deps`.")
            return
        self._proposal.extend("deps", need.requirement)
        self._proposal.reasons.append(f"{need.cause}, which nothing declares, so {need.requirement} is added.")

    def _is_provided(self, text: str) -> bool:
        name = _name_of(text)
        if is_part_of_torch(name) or name == self._declared.own_name:
            return True
        if name in self._stack_packages and text == name:
            return True
        return any(provider(name, declaration.requirements) for declaration in self._taken)

    def _home_of(self, name: str) -> Declaration | None:
        """Find a list that has the package, preferring one that could be taken whole and then one for tests."""
        homes = [entry for entry in self._declared.declarations if provider(name, entry.requirements)]
        return min(homes, key=lambda entry: (bool(_obstacle(entry)), not _is_for_tests(entry)), default=None)

    def _as_declared(self, name: str, home: Declaration) -> str:
        requirement = home.requirements[name]
        if name in self._declared.git_sources:
            return self._declared.git_sources[name]
        # Such bounds go with another pytest or another torch.
        if not requirement.url and (_obstacle(home) or name in _TORCH_COMPANIONS):
            return name
        return str(requirement)


def _is_for_tests(declaration: Declaration) -> bool:
    """Tell whether a list's name says that it is for tests, and for all of them."""
    words = set(re.findall(r"[a-z0-9]+", declaration.name.lower()))
    return bool(words & _TEST_WORDS) and words <= _TEST_WORDS | _FILLER_WORDS


def _obstacle(declaration: Declaration) -> str:
    """Say why a list cannot be installed on stacks with several releases of torch, or return an empty string."""
    if declaration.fault:
        return declaration.fault
    for name, requirement in declaration.requirements.items():
        is_pinned = requirement.url or any(bound.operator in ("==", "===", "~=") for bound in requirement.specifier)
        if is_pinned and (is_part_of_torch(name) or name in _TORCH_COMPANIONS):
            return f"it has `{requirement}`, and each stack brings its own."
    for ours in map(Requirement, AGENT_REQUIREMENTS):
        theirs = declaration.requirements.get(ours.name)
        if theirs and not _may_overlap(ours.specifier, theirs.specifier):
            return f"it has `{theirs}`, and torchmatrix needs `{ours}`."
    return ""


def _may_overlap(ours: SpecifierSet, theirs: SpecifierSet) -> bool:
    """Try the versions that the bounds name, and those just above them."""
    bounds = [bound.version.removesuffix(".*") for bound in ours & theirs]
    candidates = [*bounds, *(f"{version}.1" for version in bounds if version.replace(".", "").isdigit())]
    return any((ours & theirs).filter(candidates, prereleases=True))


def _name_of(text: str) -> str:
    try:
        return canonicalize_name(Requirement(text).name)
    except InvalidRequirement:
        return text
