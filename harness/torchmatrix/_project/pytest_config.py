"""Finds the config and the rootdir that plain pytest would use in a folder. It follows pytest's findpaths.py."""

import configparser
import os
import shlex
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torchmatrix._base.text import read_text

_CONFIG_NAMES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")
DEFAULT_PYTHON_FILES = ("test_*.py", "*_test.py")
_DEFAULT_NORECURSEDIRS = ("*.egg", ".*", "_darcs", "build", "CVS", "dist", "node_modules", "venv", "{arch}")


@dataclass(frozen=True)
class PytestConfig:
    rootdir: Path
    file: Path | None = None  # the file that makes `rootdir` the rootdir
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def python_files(self) -> list[str]:
        """The patterns of the files that pytest collects."""
        return self.words("python_files", DEFAULT_PYTHON_FILES)

    @property
    def norecursedirs(self) -> list[str]:
        """The patterns of the folders that pytest does not enter."""
        return self.words("norecursedirs", _DEFAULT_NORECURSEDIRS)

    def words(self, option: str, default: Sequence[str] = ()) -> list[str]:
        """Return an option that holds a list, which may be written as one string."""
        value = self.options.get(option, default)
        if isinstance(value, list | tuple):
            return [str(word) for word in value]
        try:
            return shlex.split(str(value))
        except ValueError:  # pytest will report it
            return []


def find_config(folder: Path) -> PytestConfig:
    """Look in the folder and then above it, as pytest does when it is given no path."""
    folders = [folder, *folder.parents]
    for candidate in folders:
        for name in _CONFIG_NAMES:
            options = _read_options(candidate / name)
            if options is not None:
                return PytestConfig(candidate, candidate / name, options)

    for name in ("pyproject.toml", "setup.py"):
        for candidate in folders:
            if os.path.isfile(candidate / name):
                return PytestConfig(candidate, candidate / name)
    return PytestConfig(folder)


def _read_options(path: Path) -> Mapping[str, Any] | None:
    """Return pytest's options in a file, or None if pytest would pass it over."""
    if not os.path.isfile(path):
        return None
    try:
        if path.suffix == ".toml":
            return _toml_options(path)
        return _ini_options(path)
    except (tomllib.TOMLDecodeError, configparser.Error):
        return {}  # pytest stops at such a file, and says what is wrong with it


def _toml_options(path: Path) -> Mapping[str, Any] | None:
    document = tomllib.loads(read_text(path))
    if path.name != "pyproject.toml":
        return dict(document.get("pytest", {}))
    table = document.get("tool", {}).get("pytest")
    if not table:
        return None
    return {**table, **table.get("ini_options", {})}


def _ini_options(path: Path) -> Mapping[str, Any] | None:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(read_text(path))
    if path.name == "setup.cfg" and parser.has_section("tool:pytest"):
        return dict(parser["tool:pytest"])
    if parser.has_section("pytest"):
        return dict(parser["pytest"])
    if path.name in ("pytest.ini", ".pytest.ini"):
        return {}
    return None


def paths_pytest_needs(root: Path, config: PytestConfig) -> list[Path]:
    """List the files and folders above the project that decide how pytest runs its tests."""
    paths = []
    if config.file:
        paths.append(config.file)
    for folder in root.parents:
        if folder.is_relative_to(config.rootdir):
            paths += [folder / "conftest.py", folder / "__init__.py"]
    for entry in config.words("pythonpath"):
        if not os.path.isabs(entry):
            paths.append(Path(os.path.normpath(config.rootdir / entry)))

    # A module's name starts at the highest folder in an unbroken row of packages.
    for folder in (config.rootdir, *config.rootdir.parents):
        if not os.path.isfile(folder / "__init__.py"):
            break
        paths.append(folder / "__init__.py")
    return [path for path in paths if os.path.exists(path) and not path.is_relative_to(root)]
