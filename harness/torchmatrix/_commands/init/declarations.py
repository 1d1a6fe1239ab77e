"""Gathers every list of requirements that a project keeps."""

import contextlib
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import PurePosixPath
from typing import Any

import dependency_groups
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from torchmatrix._base.errors import UsageError
from torchmatrix._commands.init.source import Source, ini_sections, keyword_of, lines_of, table_at
from torchmatrix._project import requirements
from torchmatrix._project.markers import applicable
from torchmatrix._project.requirement_lines import gather
from torchmatrix._stacks.resolve import Target

_REQUIREMENTS_FILE = re.compile(r"(.*[/_.-])?(requirements?|requires|reqs|deps)([/_.-].*)?\.(txt|in|pip)", re.I)
_FOLDERS_OF_OTHERS = {"benchmark", "benchmarks", "doc", "docs", "example", "examples", "third_party"}


class Kind(Enum):
    ALWAYS = "always"  # a run installs it with no config
    EXTRA = "extras"
    GROUP = "groups"
    FILE = "file"
    OTHER = "other"  # config cannot refer to it, so its requirements must be written out


@dataclass(frozen=True)
class Declaration:
    kind: Kind
    name: str  # as config would refer to it
    origin: str  # in words
    requirements: Mapping[str, Requirement]  # by canonical name
    fault: str = ""  # why a run would refuse it


@dataclass(frozen=True)
class Declared:
    own_name: str
    is_installed: bool  # whether a run installs the project itself
    pythons: str  # the specifier of the Pythons that it allows
    declarations: Sequence[Declaration]
    git_sources: Mapping[str, str]  # requirements with a URL, by name, for packages that only uv would take from git


def read_declared(source: Source, target: Target) -> Declared:
    return _Reader(source, target).read()


def declaration_of_lines(
    kind: Kind, name: str, origin: str, lines: Sequence[str], source: Source, target: Target
) -> Declaration:
    """Read lines of a requirements file, together with the files that they name."""
    try:
        texts = [line.text for line in gather(lines, source.root).requirements]
    except UsageError as error:
        return Declaration(kind, name, origin, {}, str(error))
    return Declaration(kind, name, origin, _by_name(texts, target))


def _by_name(texts: Iterable[str], target: Target) -> dict[str, Requirement]:
    """Parse the requirements that apply to the target. A run reports those that are not valid."""
    by_name: dict[str, Requirement] = {}
    for text in texts:
        with contextlib.suppress(UsageError):
            for requirement in applicable([text], target):
                earlier = by_name.setdefault(canonicalize_name(requirement.name), requirement)
                earlier.specifier &= requirement.specifier
    return by_name


class _Reader:
    def __init__(self, source: Source, target: Target) -> None:
        self._source = source
        self._target = target
        self._project = requirements.read(source.root)
        self._pyproject = source.toml("pyproject.toml")
        self._poetry = table_at(self._pyproject, "tool", "poetry")
        self._setup_cfg = ini_sections(source.text("setup.cfg"))
        self._own_name = canonicalize_name(self._project.name or str(self._setting("name") or ""))
        self._extras = self._read_extras()

    def read(self) -> Declared:
        pythons = table_at(self._pyproject, "project").get("requires-python") or self._setting("python_requires")
        return Declared(
            own_name=self._own_name,
            is_installed=bool(self._project.backend),
            pythons=str(pythons or ""),
            declarations=[*self._always(), *self._extras_and_groups(), *self._files(), *self._of_other_tools()],
            git_sources=self._git_sources(),
        )

    def _setting(self, name: str) -> Any:
        """Return an argument of `setup()`, or else the like key of setup.cfg."""
        setup_py = self._source.module("setup.py")
        for call in setup_py.calls("setup"):
            if argument := keyword_of(call, name):
                return setup_py.value(argument)
        return {**self._setup_cfg.get("metadata", {}), **self._setup_cfg.get("options", {})}.get(name)

    def _read_extras(self) -> dict[str, list[str]]:
        extras = table_at(self._pyproject, "project", "optional-dependencies")
        if self._project.is_dynamic:
            extras = {
                **self._setup_cfg.get("options.extras_require", {}),
                **table_at(self._setting("extras_require")),
                **table_at(self._pyproject, "tool", "setuptools", "dynamic", "optional-dependencies"),
                **table_at(self._poetry, "extras"),
                **extras,
            }
        return {canonicalize_name(name): self._texts(value) for name, value in extras.items() if ":" not in name}

    def _texts(self, value: Any) -> list[str]:
        """List the requirements of a setuptools setting, which may name files that hold them."""
        if isinstance(value, dict):
            file_names = lines_of(value.get("file"))
        elif isinstance(value, str) and value.startswith("file:"):
            file_names = value.removeprefix("file:").replace(",", " ").split()
        else:
            return lines_of(value)
        texts: list[str] = []
        for name in file_names:
            texts += map(str, self._file(Kind.FILE, name).requirements.values())
        return texts

    def _declaration(self, kind: Kind, name: str, origin: str, texts: Iterable[str]) -> Declaration:
        return Declaration(kind, name, origin, _by_name(self._with_own_extras(texts, set()), self._target))

    def _with_own_extras(self, texts: Iterable[str], seen_extras: set[str]) -> Iterator[str]:
        """Replace a requirement on the project itself, such as `mylib[plots]`, by what its extras hold."""
        for text in texts:
            try:
                requirement = Requirement(text)
            except InvalidRequirement:
                continue
            if canonicalize_name(requirement.name) != self._own_name:
                yield text
                continue
            for extra in sorted(requirement.extras - seen_extras):
                seen_extras.add(extra)
                yield from self._with_own_extras(self._extras.get(canonicalize_name(extra), []), seen_extras)

    def _file(self, kind: Kind, name: str) -> Declaration:
        return declaration_of_lines(kind, name, name, [f"-r {shlex.quote(name)}"], self._source, self._target)

    def _always(self) -> Iterator[Declaration]:
        texts = [*self._project.build, *lines_of(table_at(self._pyproject, "project").get("dependencies"))]
        if self._project.is_dynamic:
            texts += self._texts(self._setting("install_requires"))
            texts += self._texts(table_at(self._pyproject, "tool", "setuptools", "dynamic").get("dependencies"))
            texts += _poetry_texts(table_at(self._poetry, "dependencies"))
            # Many a setup.py reads its requirements from this file.
            if "requirements.txt" in self._source.text("setup.py") and self._setting("install_requires") is None:
                yield self._file(Kind.ALWAYS, "requirements.txt")
        yield self._declaration(Kind.ALWAYS, "", "the project's requirements", texts)
        for path in self._project.files:
            yield self._file(Kind.ALWAYS, path.name)

    def _extras_and_groups(self) -> Iterator[Declaration]:
        for name, texts in self._extras.items():
            yield self._declaration(Kind.EXTRA, name, f"the extra `{name}`", texts)
        for name in self._project.groups:
            with contextlib.suppress(ValueError, LookupError, TypeError):  # a run reports it, if it needs that group
                group = dependency_groups.resolve(self._project.groups, name)
                yield self._declaration(Kind.GROUP, canonicalize_name(name), f"the dependency group `{name}`", group)

    def _files(self) -> Iterator[Declaration]:
        for name in self._source.names:
            if _REQUIREMENTS_FILE.fullmatch(name) and _FOLDERS_OF_OTHERS.isdisjoint(PurePosixPath(name).parts):
                yield self._file(Kind.FILE, name)

    def _of_other_tools(self) -> Iterator[Declaration]:
        tool = table_at(self._pyproject, "tool")
        yield self._declaration(Kind.OTHER, "tests", "`tests_require`", lines_of(self._setting("tests_require")))
        uv_texts = lines_of(table_at(tool, "uv").get("dev-dependencies"))
        yield self._declaration(Kind.OTHER, "dev", "uv's `dev-dependencies`", uv_texts)
        poetry_texts = _poetry_texts(table_at(self._poetry, "dev-dependencies"))
        yield self._declaration(Kind.OTHER, "dev", "Poetry's `dev-dependencies`", poetry_texts)
        for name, group in table_at(self._poetry, "group").items():
            poetry_texts = _poetry_texts(table_at(group, "dependencies"))
            yield self._declaration(Kind.OTHER, name, f"Poetry's group `{name}`", poetry_texts)
        for name, texts in table_at(tool, "pdm", "dev-dependencies").items():
            yield self._declaration(Kind.OTHER, name, f"PDM's group `{name}`", lines_of(texts))
        for name, environment in table_at(tool, "hatch", "envs").items():
            hatch_texts = lines_of(table_at(environment).get("dependencies"))
            yield self._declaration(Kind.OTHER, name, f"Hatch's environment `{name}`", hatch_texts)

    def _git_sources(self) -> dict[str, str]:
        sources: dict[str, str] = {}
        for name, entry in table_at(self._pyproject, "tool", "uv", "sources").items():
            if "git" not in table_at(entry):
                continue
            url = f"git+{entry['git']}"
            if revision := entry.get("rev") or entry.get("tag") or entry.get("branch"):
                url += f"@{revision}"
            if "subdirectory" in entry:
                url += f"#subdirectory={entry['subdirectory']}"
            sources[canonicalize_name(name)] = f"{name} @ {url}"
        return sources


def _poetry_texts(dependencies: Mapping[str, Any]) -> list[str]:
    """Write Poetry's dependencies as requirements. Of a `^` or `~` range only the lower bound is kept."""
    texts = []
    for name, entry in dependencies.items():
        if name == "python" or table_at(entry).get("optional"):
            continue
        versions = re.sub(r"^[~^](?=\d)", ">=", str(table_at(entry).get("version", entry)))
        if re.fullmatch(r"([<>=!~]+ *[\w.*]+,? *)+", versions):
            texts.append(f"{name}{versions}")
        elif re.fullmatch(r"\d[\w.*]*", versions):
            texts.append(f"{name}=={versions}")
        else:
            texts.append(name)
    return texts
