"""The requirements that are folders or files on this machine.

They never enter a cached layer, which only gets what they require. Each job installs them, as it does the project.
"""

import contextlib
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchmatrix._base.errors import UsageError
from torchmatrix._base.files import digest, file_digest
from torchmatrix._base.locations import cache_folder
from torchmatrix._project import files, requirements
from torchmatrix._project.files import Project
from torchmatrix._project.markers import applicable, holds
from torchmatrix._project.requirement_lines import LocalLine, RequirementLines, gather
from torchmatrix._project.requirements import ProjectRequirements
from torchmatrix._project.version import version_variables
from torchmatrix._protocol.job import LocalPackage
from torchmatrix._stacks.resolve import Target

# Asks a package's build backend what it requires.
DescribePackage = Callable[[LocalPackage, ProjectRequirements], ProjectRequirements]


@dataclass
class LocalPackages:
    packages: list[LocalPackage] = field(default_factory=list)  # each after those that it names by path
    names: list[str] = field(default_factory=list)
    requirements: list[str] = field(default_factory=list)  # what they need from the layer


def find(lines: RequirementLines, project: Project, target: Target, describe: DescribePackage) -> LocalPackages:
    """Read the local packages that the lines name, and those that they name in turn."""
    finder = _Finder(project, target, describe)
    for line in lines.local:
        finder.add(line)
    finder.add_extras_asked_by_name(applicable([line.text for line in lines.requirements], target))
    return finder.result


def is_in_copy(path: Path, project: Project) -> bool:
    """Tell whether the project's copy holds this file, or the package in this folder."""
    if not path.is_relative_to(project.root):
        return False
    name = path.relative_to(project.root)
    return not {str(name), str(name / "pyproject.toml"), str(name / "setup.py")}.isdisjoint(project.files)


class _Finder:
    def __init__(self, project: Project, target: Target, describe: DescribePackage) -> None:
        self._project = project
        self._target = target
        self._describe = describe
        self._declared: dict[Path, ProjectRequirements] = {}
        self._extras_added: set[tuple[Path, str]] = set()
        self.result = LocalPackages()

    def add(self, line: LocalLine) -> None:
        if line.path == self._project.root or not holds(line.marker, self._target):
            return
        if line.path in self._declared:
            self._add_extras(line.path, line.extras)
            return
        source = line.path
        if source.is_file() and source.suffix != ".whl":
            source = _unpacked(source)
        package = self._place(source, line)
        declared = self._read(source, package)
        self._declared[line.path] = declared
        self._add_requirements(applicable(declared.build, self._target), declared.root)
        self._add_extras(line.path, ["", *line.extras])
        self.result.packages.append(package)
        self.result.names.append(canonicalize_name(declared.name))

    def add_extras_asked_by_name(self, named: Sequence[Requirement]) -> None:
        """Follow requirements such as `sub[fast]`, where another line gives the path of `sub`."""
        extras_before = -1
        while extras_before != len(self._extras_added):
            extras_before = len(self._extras_added)
            paths = {canonicalize_name(declared.name): path for path, declared in self._declared.items()}
            for requirement in [*named, *map(Requirement, self.result.requirements)]:
                if path := paths.get(canonicalize_name(requirement.name)):
                    self._add_extras(path, requirement.extras)

    def _add_extras(self, path: Path, extras: Iterable[str]) -> None:
        declared = self._declared[path]
        for extra in extras:
            if (path, extra) not in self._extras_added:
                self._extras_added.add((path, extra))
                self._add_requirements(applicable(declared.requires, self._target, extra), declared.root)

    def _add_requirements(self, needed: Iterable[Requirement], folder: Path) -> None:
        lines = gather(map(str, needed), folder, f"the package in {folder}")
        self.result.requirements += [line.text for line in lines.requirements]
        for line in lines.local:
            self.add(line)

    def _place(self, source: Path, line: LocalLine) -> LocalPackage:
        """Decide where a job finds the package, and what its build depends on."""
        label = line.path.name
        if line.path.is_relative_to(self._project.root):
            label = str(line.path.relative_to(self._project.root))
        content = _content_digest(source, line.is_editable)
        if is_in_copy(source, self._project):
            path = str(Path("project", self._project.folder_in_copy, source.relative_to(self._project.root)))
            origin = ""
            content += self._project.build_digest  # its build may read the files around it
        else:
            path = f"local/{len(self._declared)}/{source.name}"
            origin = str(source)
        build_env = {}
        if line.path.is_dir():
            build_env = version_variables(source)
        build_key = digest(content, path, line.is_editable, build_env)
        return LocalPackage(label, path, origin, line.is_editable, build_key, build_env)

    def _read(self, source: Path, package: LocalPackage) -> ProjectRequirements:
        if source.is_file():
            return _read_wheel(source)
        declared = requirements.read(source, is_package=True)
        if declared.is_dynamic:
            return self._describe(package, declared)
        return declared


def _content_digest(source: Path, is_editable: bool) -> str:
    if source.is_file():
        return file_digest(source)
    if is_editable:
        return files.of_package(source).build_digest
    return files.of_package(source).digest


def _read_wheel(path: Path) -> ProjectRequirements:
    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        for folder in zipfile.Path(archive).iterdir():
            if folder.name.endswith(".dist-info") and (folder / "METADATA").exists():
                distribution = metadata.PathDistribution(folder)
                return ProjectRequirements(distribution.name, distribution.requires or (), root=path.parent)
    raise UsageError(f"{path} is not a wheel that can be read. Build or download it again.")


def _unpacked(archive: Path) -> Path:
    """Unpack a source distribution into the cache, once, and return its top folder."""
    folder = cache_folder("wheels", "unpacked") / file_digest(archive)
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            draft = Path(scratch, "draft")
            _unpack(archive, draft)
            with contextlib.suppress(OSError):  # another column has just done the same
                draft.rename(folder)
    entries = list(folder.glob("*"))
    if len(entries) == 1 and entries[0].is_dir():
        return entries[0]
    return folder


def _unpack(archive: Path, folder: Path) -> None:
    try:
        if zipfile.is_zipfile(archive):
            shutil.unpack_archive(archive, folder, "zip")
        else:
            shutil.unpack_archive(archive, folder, "tar", filter="data")
    except (shutil.ReadError, tarfile.TarError, zipfile.BadZipFile, EOFError):
        raise UsageError(
            f"{archive} is neither a wheel nor a source archive. For a requirements file, write `-r` before it."
        ) from None
