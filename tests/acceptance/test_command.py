"""Flags, config, and the two fronts: the command and nox."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from support.command import REPOSITORY
from support.sources import PASSING
from torchmatrix._options import load
from torchmatrix._options.model import Config
from torchmatrix._stacks import catalog

NOXFILE = "from torchmatrix.nox import add_sessions\n\nadd_sessions()\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run cdua", "Did you mean `cuda`?"),
        ("run cpu --work 2", "unrecognized"),
        ("run cpu --workers many", "--workers: `many` is neither"),
        ("run cpu --test-timeout 0", "--test-timeout"),
        ("run cpu --shard 0/3", "not I/N"),
        ("run cpu@latest", "not a torch release"),
        ("run cpu@2.11.0 --torch 2.15.0", "already names a release"),
        ("run cuda@2.11.0+rocm7.2", "cannot drive a cuda device"),
        ("run cpu cuda --label x", "--label names one column"),
        ("run cpu --label ../x", "cannot name a column"),
        ("run cpu --suite indexin", "Did you mean `indexing`?"),
        ("run cpu --suite indexing --project .", "not allowed with"),
        ("run cpu --runtime venv --interpreter python", "--interpreter goes with"),
        ("run cpu --baseline nowhere", "nowhere does not exist"),
        ("run cpu -- -n 4", "Use --workers"),
        ("run cpu -- --no-such-option", "unrecognized arguments: --no-such-option"),
        ("report nowhere", "does not exist"),
        ("frobnicate", "invalid choice"),
    ],
)
def test_bad_usage_is_named_without_a_traceback(desk, arguments, message):
    desk.write("test_it.py", PASSING)
    finished = desk(*arguments.split())
    assert (finished.status, message in finished.text, "Traceback" in finished.text) == (2, True, False), finished


def test_debug_shows_the_traceback(desk):
    assert "Traceback" in desk("run", "cdua", "--debug").stderr


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            "[tool.torchmatrix]\n# pytest_args\npytest_args = []",
            "pyproject.toml:3: unknown key `pytest_args`. Did you mean `pytest-args`?",
        ),
        (
            "[tool.torchmatrix.stack.rocm.slurm]\npartiton = 'a'",
            ":2: unknown key `stack.rocm.slurm.partiton`. Did you mean `partition`?",
        ),
        ("[tool.torchmatrix]\ndeps = 'scipy'", ":2: `deps`: Input should be a valid list"),
        ("[tool.torchmatrix]\ndeps = ['--index-url x']", "is not a requirement"),
        ("[tool.torchmatrix]\ninclude = ['../secrets']", "inside the project"),
        ("[tool.torchmatrix.stack.a]\npython = '3.12'", "needs `extends`"),
        ("[tool.torchmatrix.stack]\na.extends = 'b'\nb.extends = 'a'", "extend each other"),
        ("[tool.torchmatrix", "not valid TOML"),
        pytest.param("a = " + "[" * 5000, "pyproject.toml", id="deep"),
    ],
)
def test_bad_config_is_located(desk, config, message):
    desk.write("pyproject.toml", config)
    finished = desk("list")
    assert (finished.status, message in finished.stderr) == (2, True), finished


def test_two_config_files_are_an_error(desk):
    desk.write("pyproject.toml", "[tool.torchmatrix]")
    desk.write("torchmatrix.toml", "")
    assert "Keep one" in desk("list").stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_win_over_variables_over_the_stack_over_the_file(tmp_path, monkeypatch, encoding):
    text = (
        "retries = 1\r\nworkers = 1\r\nhash-seed = 1\r\nenv = {A = '1'}\r\n[stack.cuda]\r\nretries = 2\r\n"
        "workers = 2\r\nhash-seed = 2\r\nenv = {B = '2'}"
    )
    (tmp_path / "torchmatrix.toml").write_bytes(text.encode(encoding))
    monkeypatch.setenv("TORCHMATRIX_RETRIES", "3")
    monkeypatch.setenv("TORCHMATRIX_WORKERS", "3")
    settings = catalog.get("cuda", load.load(tmp_path, flags={"retries": "4"})).settings
    assert (settings.retries, settings.workers, settings.hash_seed, settings.env) == (4, 3, 2, {"A": "1", "B": "2"})


def test_the_published_config_schema_is_current():
    assert json.loads((REPOSITORY / "docs/config.schema.json").read_text()) == Config.model_json_schema()


def test_stacks_with_no_device_are_not_run(desk):
    desk.write("test_it.py", PASSING)
    nothing = desk("run", "cuda", "rocm", "xpu", "--runtime", "auto")
    assert (nothing.status, [column["status"] for column in nothing.columns.values()]) == (3, ["not-run"] * 3)
    assert all(text in nothing.stdout for text in ("no NVIDIA GPU", "no AMD GPU", "no Intel GPU", "--device cpu"))
    assert "Runtime: venv (no container engine answers" in nothing.stderr
    assert desk("run", "cpu", "cuda").status == 0
    assert desk("run", "cpu", "cuda", env={"CI": "true"}).status == 3
    assert desk("run", "cpu", "cuda", "--on-missing", "skip", env={"CI": "true"}).status == 0


def test_column_ids(desk):
    desk.write("test_it.py", PASSING)
    assert list(desk("run").columns) == ["cpu"]
    assert desk("run", "cuda", "--torch", "2.15.0", "--device", "cpu").columns["cuda@2.15.0+cpu"]["status"] == "passed"


def test_list_and_doctor(desk, machine):
    stacks = {
        entry["id"]: (entry["torch"], entry["xformers"], entry["lock"])
        for entry in json.loads(desk("list", "--json").stdout)
    }
    assert stacks == {
        "cpu": ("2.15.0", None, "shipped"),
        "cuda": ("2.15.0", "0.0.35", "shipped"),
        "rocm": ("2.11.0", "0.0.36", "shipped"),
        "rocm-wsl": ("2.11.0", "0.0.36", "shipped"),
        "xpu": ("2.15.0", None, "shipped"),
    }
    machine.amd(90402).nvidia("9.0", driver="550.144.03")
    finished = desk("doctor", "--runtime", "auto")
    assert "ok  rocm: can run, with the venv runtime, AMD GPU (gfx942)" in finished.stdout
    assert "no  cuda: driver 550.144.03 is too old" in finished.stdout
    assert (finished.status, desk("doctor", "xpu").status) == (0, 3)


@pytest.mark.parametrize("parallel", [[], ["-j", "3"]])
def test_nox_sessions_end_with_one_report(gpu_desk, parallel):
    gpu_desk.write("noxfile.py", NOXFILE)
    gpu_desk.write(
        "test_it.py",
        "import torch\ndef test_a(device): assert torch.ones(1, device=device) and device == 'cuda'\ndef "
        "test_b(): pass",
    )
    finished = gpu_desk.nox(
        *parallel, "-s", "cpu", "cuda", "xpu", "--report", "../nox.json", "--", "--retries", "0", "--", "-k", "test_a"
    )
    assert {name: column["counts"] for name, column in finished.columns.items()} == {
        "cpu": {"failed": 1},
        "cuda": {"passed": 1},
        "xpu": {},
    }
    sessions = json.loads((gpu_desk.folder / "../nox.json").read_text())["sessions"]
    assert (finished.status, [session["result"] for session in sessions]) == (1, ["failed", "success", "skipped"])


def test_a_bare_nox_runs_only_what_this_machine_can(desk):
    desk.write("noxfile.py", NOXFILE)
    desk.write("test_it.py", PASSING)
    finished = desk.nox()
    assert (finished.status, list(finished.columns)) == (0, ["cpu"])


@pytest.mark.parametrize(
    "program", [("-m", "nox"), (shutil.which("nox", path=Path(sys.executable).parent),)], ids=["module", "script"]
)
def test_our_own_noxfile_fails_when_nothing_can_run(desk, program):
    finished = desk(
        "-f",
        REPOSITORY / "noxfile.py",
        "-s",
        "cuda",
        "rocm",
        "xpu",
        "--",
        "--out",
        desk.folder / "out",
        program=program,
    )
    assert (finished.status, [column["status"] for column in finished.columns.values()]) == (1, ["not-run"] * 3)
    assert "No column ran" in finished.stdout
    assert "nox > no Intel GPU was found. This session fails because no column ran." in finished.stderr
    assert "docker.utils" not in finished.text
