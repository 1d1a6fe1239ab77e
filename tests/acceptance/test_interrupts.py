"""Signals, a full disk and other runs never cost a finished result."""

import os
import signal
import subprocess

import pytest

from support.command import wait_until
from support.sources import SO_FAR, THREE_THEN_STUCK


def start_stuck(desk, *arguments):
    desk.write("test_it.py", THREE_THEN_STUCK)
    process = desk.start("run", "cpu", "--workers", "1", "--config", config(desk), *arguments)
    wait_until(lambda: desk.stored_results() == 3 or process.poll() is not None, 600)
    assert process.poll() is None, process.communicate()
    return process


def config(desk):
    return desk.write("../config.toml", 'pass-env = ["LOGNAME"]')  # marks the container's processes as this test's


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_everything_and_writes_the_report_so_far(any_desk, number):
    process = start_stuck(any_desk)
    assert len(any_desk.processes()) > 3
    process.send_signal(number)
    finished = any_desk.finish(process)
    assert (finished.status, finished.outcomes(), finished.column["status"]) == (128 + number, SO_FAR, "incomplete")
    assert any_desk.processes() == []


@pytest.mark.slow
def test_after_sigkill_report_reads_what_is_there(any_desk):
    process = start_stuck(any_desk)
    process.kill()
    process.communicate()
    finished = any_desk("report", "results")
    assert (finished.status, finished.outcomes()) == (3, SO_FAR)
    assert "did not finish" in finished.column["reason"]
    assert any_desk("run", "cpu", "--", "-k", "0").status == 0
    wait_until(lambda: not any_desk.processes(), 10)


def test_a_killed_run_leaves_no_older_report(desk):
    desk.write("test_it.py", "def test_a(): pass")
    assert desk("run", "cpu").status == 0
    process = start_stuck(desk)
    process.kill()
    process.communicate()
    results = desk.folder / "results"
    assert [*results.rglob("report.*"), *results.rglob("junit.xml")] == []


def test_workers_do_not_outlive_a_kill_of_the_agents_whole_group(desk):
    process = start_stuck(desk)
    children = subprocess.check_output(["pgrep", "--parent", str(process.pid)], text=True)
    os.killpg(int(children), signal.SIGKILL)
    finished = desk.finish(process)
    assert (finished.status, finished.outcomes()) == (3, SO_FAR)
    wait_until(lambda: not desk.processes(), 20)


@pytest.mark.slow
def test_a_live_runs_job_is_never_taken_for_a_leftover(any_desk):
    process = start_stuck(any_desk)
    before = any_desk.processes()
    assert any_desk("run", "cpu", "--out", "other", "--", "-k", "0").status == 0
    assert any_desk("clean").status == 3
    assert any_desk.processes() == before
    process.terminate()
    assert any_desk.finish(process).outcomes() == SO_FAR


@pytest.mark.slow
def test_runs_at_once_into_one_folder_give_one_whole_report(desk):
    desk.write("test_it.py", "import pytest, torch\n@pytest.mark.parametrize('n', range(20))\ndef test_it(n): pass")
    processes = [desk.start("run", "cpu", "--label", label) for label in "aabc"]
    assert [desk.finish(process).status for process in processes] == [0] * 4
    finished = desk("report", "results", "--out", "again")
    assert {name: column["counts"] for name, column in finished.columns.items()} == {
        name: {"passed": 20} for name in "abc"
    }
    assert (desk.folder / "results/report.json").read_text() == (finished.out / "report.json").read_text()


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "small"
    folder.mkdir()
    if (
        os.geteuid()
        or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", folder], check=False).returncode
    ):
        pytest.skip("needs the right to mount a small file system")
    yield folder
    subprocess.run(["umount", folder], check=True)


@pytest.mark.parametrize("place", ["job", "results"])
@pytest.mark.slow
def test_a_full_disk_is_named_and_is_never_green(desk, small_disk, place):
    desk.write(
        "test_it.py",
        f"""
        import contextlib, pytest, torch
        def test_fills():
            with contextlib.suppress(OSError), open("{small_disk}/filler", "wb", 0) as file:
                while True: file.write(bytes(4096))
        @pytest.mark.parametrize("n", range(300))
        def test_after(n): pass
    """,
    )
    out, env = (small_disk / "out", {}) if place == "results" else ("results", {"TMPDIR": str(small_disk)})
    finished = desk("run", "cpu", "--workers", "1", "--out", out, env=env)
    assert finished.status == 3, finished
    assert f"the disk that holds {small_disk}" in finished.text
    assert "torchmatrix clean" not in finished.text
    assert desk.processes() == []
