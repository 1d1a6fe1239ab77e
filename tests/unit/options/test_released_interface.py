"""Every command, flag, variable and config key of release 0.1.0, as that release read them, against today's code."""

import json
import tomllib

import pytest

from support.command import REPOSITORY
from torchmatrix._cli.parser import parse
from torchmatrix._options.load import load
from torchmatrix._options.model import Config, StackTable

RELEASED = REPOSITORY / "tests/stored/interface-0.1.0"
COMMANDS = json.loads((RELEASED / "commands.json").read_text())
VARIABLES = json.loads((RELEASED / "variables.json").read_text())
# Today's names of the released parser's values, where they differ.
FIELDS = {
    "torch": "releases",
    "json": "as_json",
    "paths": "results",
    "source": "sent",
    "python": "other_python",
    "name": "stack_name",
    "column": "column_folder",
    "file": "out_file",
    "stack": "searched_stack",
    "rest": "typed_pytest_args",
}
# Unset, `workers` and `preload` now depend on what is tested, and `import-timeout` holds the value that it stood for.
CHANGED_DEFAULTS = {"workers": None, "preload": None, "import-timeout": 600}


@pytest.mark.parametrize("command", COMMANDS)
def test_flags(working_folder, command):
    for case in COMMANDS[command]:
        field = FIELDS.get(case["sets"], case["sets"])
        expected = case["to"]
        if field == "out":
            expected = str(working_folder / expected)
        if field == "baseline":  # it may be repeated now
            expected = [expected]
        if (command, case["sets"]) == ("shell", "rest"):
            field = "shell_command"
        line = parse([command, "--debug", *case["words"]])
        options = load(working_folder, flags=line.flags).settings([])
        assert (line.command, options.model_dump(mode="json")[field]) == (command, expected), case


@pytest.mark.parametrize("name", VARIABLES)
def test_variables(working_folder, monkeypatch, name):
    case = VARIABLES[name]
    monkeypatch.setenv(name, case["text"])
    assert load(working_folder).settings([]).given()[case["sets"]] == case["to"]


def test_keys(working_folder):
    file = RELEASED / "torchmatrix.toml"
    assert load(working_folder, file).values.given() == tomllib.loads(file.read_text())


@pytest.mark.parametrize(("table", "model"), [("top", Config), ("stack", StackTable)])
def test_defaults(table, model):
    released = json.loads((RELEASED / "defaults.json").read_text())[table]
    today = model().model_dump(by_alias=True)
    assert {key: today[key] for key in released} == released | CHANGED_DEFAULTS
