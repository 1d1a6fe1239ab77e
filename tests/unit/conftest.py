import os
import shlex

import pytest

from support.command import clean_environment
from torchmatrix._cli.parser import parse
from torchmatrix._run.workspace import Workspace


@pytest.fixture
def working_folder(tmp_path, monkeypatch, machine):
    """An empty working folder in this process, with no GPU, no engine, and caches of its own."""
    for name in os.environ.keys() - clean_environment().keys():
        if not name.startswith("PYTEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("TORCHMATRIX_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("TORCHMATRIX_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("TORCHMATRIX_SYSROOT", str(machine.root))
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no-engine.sock")
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def write_file(working_folder):
    """Write a file below the working folder."""

    def write(name, text=""):
        path = working_folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    return write


@pytest.fixture
def workspace_of(working_folder):
    """Turn a command line, without the program's name, into its workspace."""
    return lambda line: Workspace(parse(shlex.split(line)).flags)
