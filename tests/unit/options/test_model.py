import json
import os
import shutil
import subprocess
import sys

from hypothesis import given
from hypothesis import strategies as st

from support.command import REPOSITORY
from torchmatrix._options.commands import COMMANDS
from torchmatrix._options.declaration import agent_options, declared_in
from torchmatrix._options.layers import merged
from torchmatrix._options.model import GitSource, Options, Slurm, StackTable

INVENTED = """
    gusto: Annotated[
        int,
        Option(
            "How eagerly the tests run.",
            Flag("--gusto", "N", RUN),
            variable=True,
            agent=True,
            stored=Stored("invocation"),
            rerun=True,
        ),
    ] = 1
"""
PROBE = """
import json, os
from pathlib import Path
from torchmatrix._cli.parser import parse
from torchmatrix._cli.reference import generated_files
from torchmatrix._options.declaration import agent_options
from torchmatrix._results.analysis import rerun
from torchmatrix._results.model import Column
from torchmatrix._run.invocation import invocation_of
from torchmatrix._run.plan import plan_columns
from torchmatrix._run.workspace import Workspace

def see(*flags):
    workspace = Workspace(parse(["run", "cpu", "--runtime", "current", *flags]).flags)
    (plan,) = plan_columns(workspace)
    column = Column("cpu", invocation=invocation_of(plan, workspace, str).model_dump())
    return [agent_options(plan.options)["gusto"], rerun.command(column, "t")]

seen = {"default": see()}
Path("torchmatrix.toml").write_text("gusto = 2")
seen["key"] = see()
Path("torchmatrix.toml").write_text("stack.cpu.gusto = 3")
seen["stack's key"] = see()
os.environ["TORCHMATRIX_GUSTO"] = "4"
seen["variable"] = see()
seen["flag"] = see("--gusto", "5")
print(json.dumps([seen, generated_files()]))
"""


def test_a_new_option_needs_only_its_declaration(working_folder, tmp_path):
    package = shutil.copytree(REPOSITORY / "harness/torchmatrix", tmp_path / "checkout/harness/torchmatrix")
    for name in ("docker", "suites"):
        (tmp_path / "checkout" / name).symlink_to(REPOSITORY / name)
    model = package / "_options/model.py"
    model.write_text(model.read_text().replace("\n    retries: ", f"{INVENTED}    retries: "))

    output = subprocess.check_output(
        [sys.executable, "-c", PROBE], env={**os.environ, "PYTHONPATH": str(package.parent)}
    )
    seen, files = json.loads(output)

    assert seen.pop("default") == [1, "torchmatrix run cpu --runtime current --out results/rerun --only=t"]
    assert {source: value for source, (value, _) in seen.items()} == {
        "key": 2,
        "stack's key": 3,
        "variable": 4,
        "flag": 5,
    }
    for value, command in seen.values():
        assert f" --gusto {value} " in command
    schema = json.loads(files["config.schema.json"])
    for table in (schema, schema["$defs"]["StackTable"]):
        assert table["properties"]["gusto"]["description"] == "How eagerly the tests run."
    meaning = "How eagerly the tests run. Default: `1`. Variable: `TORCHMATRIX_GUSTO`."
    for name in ("--gusto N", "gusto"):
        assert f"| `{name}` | {meaning} |" in files["reference.md"]


def test_every_field_is_declared_whole():
    for model in (Options, StackTable, Slurm, GitSource):
        assert [declared.name for declared in declared_in(model)] == list(model.model_fields)
    for declared in declared_in(Options):
        option = declared.option
        if option.rerun:
            assert option.stored and (option.flag or option.variable), declared.name
        if option.flag:
            assert set(option.flag.commands) <= set(COMMANDS), declared.name


def test_the_agent_gets_json_and_nothing_about_this_machine():
    options = Options.model_validate({"workers": 0, "only": ["t"], "host": "ssh://gpu1", "index-url": "https://u:p@h"})
    values = agent_options(options)
    assert json.loads(json.dumps(values)) == values
    assert (values["workers"], values["only"], values["preload"]) == ("auto", ["t"], None)
    assert not {"host", "index_url"} & set(values)


LISTS = st.lists(st.integers(), max_size=2)
LAYERS = st.fixed_dictionaries({}, optional={"list": LISTS, "table": st.dictionaries(st.sampled_from("abc"), LISTS)})


@given(LAYERS, LAYERS)
def test_tables_merge_by_key_and_lists_are_replaced(lower, upper):
    before = json.dumps([lower, upper])
    result = merged(lower, upper)
    assert result.get("list") == upper.get("list", lower.get("list"))
    assert result.get("table", {}) == lower.get("table", {}) | upper.get("table", {})
    assert json.dumps([lower, upper]) == before
