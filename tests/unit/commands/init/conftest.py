import textwrap
import tomllib

import pytest

from torchmatrix._commands.init.guessing import guess
from torchmatrix._options.load import load


@pytest.fixture
def write_project(write_file):
    """Write files by name. A project that names no test file gets one that needs nothing."""

    def write(files):
        if not any(name.endswith(".py") and "test" in name and "conftest" not in name for name in files):
            write_file("tests/test_a.py", "def test_a(): pass\n")
        for name, text in files.items():
            write_file(name, textwrap.dedent(text))

    return write


@pytest.fixture
def proposal_for(write_project, working_folder):
    def propose(files):
        write_project(files)
        return guess(load(working_folder))

    return propose


@pytest.fixture
def keys_for(proposal_for):
    """Return the keys that would be written beside `stacks`."""

    def keys(files):
        table = tomllib.loads(proposal_for(files).as_toml())
        del table["stacks"]
        return table

    return keys
