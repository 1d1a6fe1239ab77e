"""Runs uv's resolver on the host, and turns to the stack for a package whose build fails there.

uv must run a source package's build code to learn what it requires, and the host has no torch for that code to import.
Such a package is built in the stack, and uv is then given its metadata.
"""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import tomli_w
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchmatrix._base.errors import BuildError, writing_to
from torchmatrix._base.processes import Log
from torchmatrix._protocol import build_output, stack_builds
from torchmatrix._stacks.compiling import compile_pins
from torchmatrix._stacks.lockfile import Pin
from torchmatrix._stacks.sources import Sources
from torchmatrix._stacks.target import Target

# The section of a pin that is built in a step of its own, which a change in the other pins does not repeat.
SOURCE_SECTION = "source"
UNNAMED = "unnamed"
# A resolver that backtracks could otherwise compile every release of a package.
_MOST_RELEASES_BUILT = 3


@dataclass(frozen=True)
class Metadata:
    name: str
    version: str
    requires: Sequence[str] = ()
    extras: Sequence[str] = ()


# Builds the pins in the stack, one on top of the other, and describes the last.
DescribeInStack = Callable[[Sequence[Pin]], Metadata]


@dataclass(frozen=True)
class Question:
    """What uv is asked."""

    what: str  # for an error message
    requirements: Sequence[str]  # those that have a name
    other_lines: Sequence[str] = ()  # bare URLs and options
    constraints: Sequence[str] = ()
    fixed: Mapping[str, str] = field(default_factory=dict)
    preferred: Mapping[str, str] = field(default_factory=dict)
    excluded: Sequence[str] = ()  # the packages that a job installs
    vendor_index: str = ""
    from_vendor: Sequence[str] = ()  # the only packages that it serves
    options: Sequence[str] = ()


class Compiler:
    def __init__(self, target: Target, sources: Sources, log: Log, describe: DescribeInStack | None) -> None:
        self._target = target
        self._sources = sources
        self._log = log
        self._describe = describe
        self._built: list[Pin] = []
        self._metadata: list[Metadata] = []
        self._named_urls: dict[str, str] = {}
        self._output: list[str] = []

    def compile(self, question: Question) -> list[Pin]:
        """Return the pins. Those in the source section are in the order in which they are built."""
        while True:
            try:
                return self._with_source_section(self._run_uv(question, self._metadata))
            except BuildError:
                if not build_output.backend_failed(self._output) or not self._learn_from_stack(question):
                    raise

    def _learn_from_stack(self, question: Question) -> bool:
        """Build the package that has just failed on the host. Return False if that cannot help."""
        if self._describe is None:
            return False
        requirement = _as_written(build_output.failed_requirement(self._output), question.requirements)
        url = ""
        if not requirement:
            url = self._failing_url(question)
            if not url:
                return False
            requirement = f"{UNNAMED} @ {url}"
        pin = self._pin_without_building(requirement, question)
        if pin is None:  # its marker does not hold
            self._named_urls[url] = ""
            return bool(url)
        earlier_releases = [built for built in self._built if built.name == pin.name]
        if pin in earlier_releases or len(earlier_releases) == _MOST_RELEASES_BUILT:
            return False

        metadata = self._describe([*self._built, pin])
        self._built.append(replace(pin, name=canonicalize_name(metadata.name)))
        self._metadata.append(replace(metadata, version=pin.version or metadata.version))
        if url:
            self._named_urls[url] = f"{metadata.name} @ {url}"
        return True

    def _failing_url(self, question: Question) -> str:
        """Find the bare URL whose build fails, since uv does not say."""
        for line in question.other_lines:
            if line.startswith("-") or line in self._named_urls:
                continue
            try:
                self._run_uv(_about_one(line, question), [])
            except BuildError:
                return line
        return ""

    def _pin_without_building(self, text: str, question: Question) -> Pin | None:
        """Get a requirement's hashes or its commit. uv builds nothing once it has metadata, even an empty one."""
        requirement = Requirement(text)
        version = "0"
        if not requirement.url:
            version = str(requirement.specifier).removeprefix("==")
        for pin in self._run_uv(_about_one(text, question), [Metadata(requirement.name, version)]):
            return replace(pin, section=SOURCE_SECTION)
        return None

    def _with_source_section(self, pins: Sequence[Pin]) -> list[Pin]:
        remaining = {pin.name: pin for pin in pins}
        ordered = []
        for built in self._built:
            if built.name in remaining and remaining[built.name].version == built.version:
                ordered.append(built)
                del remaining[built.name]
        for pin in remaining.values():
            if pin.url.startswith("git+"):
                ordered.append(replace(pin, section=SOURCE_SECTION))
            else:
                ordered.append(pin)
        return ordered

    def _run_uv(self, question: Question, metadata: Sequence[Metadata]) -> list[Pin]:
        self._output = []

        def keep_and_log(line: str) -> None:
            self._output.append(line)
            self._log(line)

        other_lines = [self._named_urls.get(line, line) for line in question.other_lines]
        with tempfile.TemporaryDirectory(prefix="torchmatrix-") as scratch:
            folder = Path(scratch)
            with writing_to(folder):
                stack_builds.write(folder, question.fixed, _uv_config(question.excluded, metadata))
            return compile_pins(
                [*question.requirements, *other_lines],
                self._target,
                self._sources,
                keep_and_log,
                what=question.what,
                first_index=(folder / stack_builds.INDEX).as_uri(),
                vendor_index=question.vendor_index,
                from_vendor=question.from_vendor,
                constraints=question.constraints,
                preferred=question.preferred,
                options=[*question.options, "--config-file", str(folder / stack_builds.CONFIG)],
            )


def _about_one(line: str, question: Question) -> Question:
    options = [*question.options, "--no-deps"]
    return replace(question, requirements=[line], other_lines=(), from_vendor=(), options=options)


def _as_written(reported: str, requirements: Sequence[str]) -> str:
    """Return a requirement that uv has reported, with the URL that the project wrote: uv masks its login."""
    name = canonicalize_name(reported.partition(" @ ")[0])
    for requirement in map(Requirement, requirements):
        if requirement.url and canonicalize_name(requirement.name) == name:
            return f"{name} @ {requirement.url}"
    return reported


def _uv_config(excluded: Sequence[str], metadata: Sequence[Metadata]) -> str:
    tables = []
    for package in metadata:
        tables.append(
            {
                "name": package.name,
                "version": package.version,
                "requires-dist": list(package.requires),
                "provides-extra": list(package.extras),
            }
        )
    return tomli_w.dumps({"exclude-dependencies": list(excluded), "dependency-metadata": tables})
