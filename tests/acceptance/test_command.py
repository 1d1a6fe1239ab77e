"""The two fronts: the command and nox."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.command import REPOSITORY
from support.sources import PASSING

NOXFILE = "from torchmatrix.nox import add_sessions\n\nadd_sessions()\n"


def test_an_option_that_pytest_refuses_is_bad_usage(desk):
    desk.write("test_it.py", PASSING)
    finished = desk("run", "cpu", "--", "--no-such-option")
    assert (finished.status, "unrecognized arguments: --no-such-option" in finished.text) == (2, True), finished


def test_stacks_with_no_device_are_not_run(desk):
    desk.write("test_it.py", PASSING)
    nothing = desk("run", "cuda", "rocm", "xpu", "--runtime", "auto")
    assert (nothing.status, [column["status"] for column in nothing.columns.values()]) == (3, ["not-run"] * 3)
    assert all(text in nothing.stdout for text in ("no NVIDIA GPU", "no AMD GPU", "no Intel GPU", "--device cpu"))
    assert "Runtime: venv (no container engine answers" in nothing.stderr
    assert desk("run", "cpu", "cuda").status == 0
    assert desk("run", "cpu", "cuda", env={"CI": "true"}).status == 3
    assert desk("run", "cpu", "cuda", "--on-missing", "skip", env={"CI": "true"}).status == 0


def test_a_dry_run_shows_the_columns_steps(desk):
    desk.write("checks/test_a.py", PASSING)
    desk.write("torchmatrix.toml", 'env.DEVICE = "{device}"\nsetup = ["make"]')
    finished = desk("run", "cpu", "--dry-run", "--", "checks/test_a.py")
    assert f"Copy 2 files of {desk.folder}" in finished.stdout
    steps = [line.split() for line in finished.stdout.splitlines()[-3:]]
    assert steps == [["setup", "make"], ["env", "DEVICE=cpu"], ["run", "pytest", "checks/test_a.py"]]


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


def test_nox_passes_when_one_column_ran_and_the_others_were_skipped(desk):
    desk.write("noxfile.py", NOXFILE)
    desk.write("test_it.py", PASSING)
    finished = desk.nox("-s", "cuda", "cpu", "xpu")
    assert (finished.status, sorted(finished.columns)) == (0, ["cpu", "cuda", "xpu"])
    assert finished.stdout.count("report.html") == 1


def test_nox_builds_and_runs_no_test_under_install_only(desk):
    desk.write("noxfile.py", NOXFILE)
    desk.write("test_it.py", PASSING)
    finished = desk.nox("-s", "cpu", "--install-only")
    assert "was built" in finished.stdout or "cpu: built" in finished.stdout, finished
    assert not finished.out.exists()


def test_a_bare_nox_runs_only_what_this_machine_can(desk):
    desk.write("noxfile.py", NOXFILE)
    desk.write("test_it.py", PASSING)
    finished = desk.nox()
    assert (finished.status, list(finished.columns)) == (0, ["cpu"])


def test_a_users_session_with_a_stacks_name_is_not_run_as_a_stack(desk):
    desk.write(
        "noxfile.py",
        """
        import nox
        from torchmatrix.nox import add_sessions

        add_sessions(stacks=["cpu", "cuda"], default="cpu")

        @nox.session(python=False)
        def cuda(session):
            print("my own")
        """,
    )
    desk.write("test_it.py", PASSING)
    finished = desk.nox()
    assert (finished.status, list(finished.columns), "my own" in finished.stdout) == (0, ["cpu"], True), finished
    assert "Warning" not in finished.stderr


@pytest.mark.slow
@pytest.mark.network
@pytest.mark.parametrize("noxfile", ["ours", "documented"])
def test_nox_alone_is_enough(desk, tmp_path, noxfile):
    subprocess.run([sys.executable, "-m", "uv", "venv", "-q", tmp_path / "venv"], check=True)
    python = tmp_path / "venv/bin/python"
    subprocess.run([sys.executable, "-m", "uv", "pip", "install", "-q", "--python", python, "nox"], check=True)
    path = REPOSITORY / "noxfile.py"
    if noxfile == "documented":
        text = (REPOSITORY / "docs/examples/noxfile.py").read_text()
        path = desk.write("noxfile.py", re.sub(r'git\+[^"]+', REPOSITORY.as_uri(), text))

    def nox(*arguments):
        command = [python, "-m", "nox", "-f", path, "--envdir", tmp_path / "envs", *arguments]
        return subprocess.run(command, cwd=desk.folder, env=desk.env, capture_output=True, text=True, check=False)

    finished = nox("-s", "cuda", "rocm", "xpu", "--", "--out", desk.folder / "results")
    assert "No column ran" in finished.stdout, finished.stderr
    columns = json.loads((desk.folder / "results/report.json").read_text())["columns"]
    assert [column["status"] for column in columns] == ["not-run"] * 3
    if noxfile == "documented":
        assert "Session docs was successful" in nox().stderr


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
    assert "nox > no Intel GPU was found. `--on-missing check` needs no GPU" in finished.stderr
    assert "This session fails because no column ran." in finished.stderr
    assert "docker.utils" not in finished.text
