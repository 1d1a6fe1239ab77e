"""The slurm runtime, on a real one-node Slurm with a real Apptainer. There is no GPU and no network file system."""

import shutil
import signal
from pathlib import Path

import pytest

from support import servers as real
from support.command import wait_until
from support.sources import PASSING, SO_FAR, THREE_THEN_STUCK

pytestmark = [pytest.mark.engine, pytest.mark.servers, pytest.mark.xdist_group("slurm")]


@pytest.fixture(scope="module")
def slurm(servers):
    real.need("apptainer")
    return real.Slurm(servers)


@pytest.fixture(scope="module")
def path(servers, slurm):
    every_capability = 2 ** (int(Path("/proc/sys/kernel/cap_last_cap").read_text()) + 1) - 1
    is_whole_root = f"CapEff:\t{every_capability:016x}" in Path("/proc/self/status").read_text()
    # Apptainer fails for a root who lacks a capability, so there the job runs as an ordinary user.
    as_user = "" if is_whole_root else "unshare --map-user=1000 --map-group=1000"
    apptainer = shutil.which("apptainer")
    return servers.wrap(
        "apptainer",
        f"""[ "$1" = build ] && shift && exec {apptainer} build --mksquashfs-args '-noD -noF' "$@" """,  # for speed
        f'exec {as_user} {apptainer} "$@"',
    )


@pytest.fixture
def login_desk(docker_desk, servers, slurm, path):
    docker_desk.env |= {**slurm.env, "PATH": path, "TORCHMATRIX_RUNTIME": "slurm", "TORCHMATRIX_WORKERS": "1"}
    docker_desk.env["APPTAINER_CACHEDIR"] = str(servers.folder / "apptainer")
    docker_desk.write("test_it.py", PASSING)
    configure(docker_desk)
    yield docker_desk
    slurm.drain()


def configure(desk, slurm="", top=""):
    arguments = [] if Path("/dev/fuse").exists() else ["--unsquash"]
    desk.write("torchmatrix.toml", f"{top}\n[slurm]\napptainer-args = {arguments}\n{slurm}")


def start(desk, condition, **options):
    process = desk.start("run", "cpu", **options)
    wait_until(lambda: condition() or process.poll() is not None, 600)
    assert process.poll() is None, process.communicate()
    return process


def test_shards_run_as_a_job_array_and_give_one_column(login_desk, slurm):
    configure(login_desk, "shards = 2\ncpus = 2\ntime = '20'", "pass-env = ['TOKEN']")
    login_desk.write(
        "test_it.py",
        """
        import os, pytest, torch
        @pytest.mark.parametrize("n", range(6))
        def test_it(n):
            assert "APPTAINER_CONTAINER" in os.environ and torch.__file__.startswith("/opt/venv")
            assert (os.environ["TOKEN"][::-1], os.environ.get("OTHER")) == (")di($ ,jjzzqq", None)
        def test_fails(): assert not os.environ["TOKEN"]
    """,
    )
    habits = {"SQUEUE_PARTITION": "closed", "SBATCH_EXPORT": "NONE"}
    finished = login_desk("run", "cpu", env={"TOKEN": "qqzzjj, $(id)", "OTHER": "1", **habits})
    assert (finished.status, finished.column["counts"]) == (1, {"passed": 6, "failed": 1}), finished
    assert "qqzzjj" not in finished.text + (finished.out / "report.json").read_text()
    tasks = slurm("squeue", "--noheader", "--array", "--states=COMPLETED", "--format=%K %C %l")
    assert {"1 2 20:00", "2 2 20:00"} <= set(tasks)


def test_scancel_gives_an_incomplete_column_with_the_results_so_far(login_desk, slurm):
    login_desk.write("test_it.py", THREE_THEN_STUCK)
    process = start(login_desk, lambda: login_desk.stored_results() == 3)
    slurm("scancel", *slurm.jobs())
    finished = login_desk.finish(process)
    assert (finished.status, finished.outcomes(), finished.column["status"]) == (3, SO_FAR, "incomplete"), finished
    assert "cancelled" in finished.column["reason"]
    wait_until(lambda: not login_desk.processes(), 10)


def test_ctrl_c_cancels_a_running_job(login_desk, slurm):
    login_desk.write("test_it.py", THREE_THEN_STUCK)
    process = start(login_desk, lambda: login_desk.stored_results() == 3, env={"SCANCEL_STATE": "PENDING"})
    process.send_signal(signal.SIGINT)
    finished = login_desk.finish(process)
    assert (finished.status, finished.outcomes(), finished.column["status"]) == (130, SO_FAR, "incomplete"), finished
    wait_until(lambda: not slurm.jobs() and not login_desk.processes(), 60)


def test_a_waiting_array_is_shown_and_may_be_cancelled(login_desk, slurm, tmp_path):
    configure(login_desk, "shards = 3\npartition = 'closed'")
    with (tmp_path / "screen").open("w") as screen:
        process = start(
            login_desk, lambda: "PENDING (PartitionDown)" in (tmp_path / "screen").read_text(), stderr=screen
        )
    slurm("scancel", "--me")
    process.communicate(timeout=120)
    finished = login_desk("report", "results")
    assert (process.returncode, finished.column["status"]) == (3, "incomplete"), finished
    assert "cancelled" in finished.column["reason"]


def test_the_job_of_a_killed_run_is_cancelled_by_the_next_and_a_refusal_is_named(login_desk, slurm):
    configure(login_desk, "partition = 'closed'")
    process = start(login_desk, slurm.jobs)
    process.kill()
    process.communicate()
    configure(login_desk, "partition = 'absent'")
    finished = login_desk("run", "cpu")
    assert (finished.status, slurm.jobs()) == (3, []), finished
    assert "invalid partition" in finished.column["reason"].lower()


def test_a_login_node_with_no_engine_works_from_a_registry_or_a_sif(login_desk, servers, engine, tmp_path):
    alone = {"DOCKER_HOST": f"unix://{tmp_path}/absent.sock", "TORCHMATRIX_CACHE_DIR": str(tmp_path / "cache")}
    assert "Set `registry` or `slurm.sif`" in login_desk("run", "cpu", env=alone).column["reason"]
    registry = {"TORCHMATRIX_REGISTRY": real.registry(servers)}
    pushed = login_desk("build", "cpu", "--push", "--no-check", "--runtime", "docker", env=registry)
    assert pushed.status == 0, pushed
    try:
        finished = login_desk("run", "cpu", env={**alone, **registry, "APPTAINER_NO_HTTPS": "1"})
    finally:
        engine.images.remove(pushed.stdout.split()[-1])
    assert finished.status == 0, finished
    shutil.move(finished.column["facts"]["environment"], tmp_path / "cpu.sif")
    configure(login_desk, "sif = '../cpu.sif'")
    assert login_desk("run", "cpu", env=alone).status == 0
    (tmp_path / "cpu.sif").unlink()
