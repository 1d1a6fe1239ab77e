import subprocess
import sys

import pytest

from torchmatrix._runtimes import ownership

RUN = """
import os, signal, sys
from torchmatrix._runtimes import ownership
with ownership.job_folder() as folder:
    ownership.add_short_tmp(folder)
    (folder / 'tmp/file').touch()
    print(folder.name, flush=True)
    if sys.argv[1] == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.fixture(autouse=True)
def _folders(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("TORCHMATRIX_CACHE_DIR", str(tmp_path / "cache"))


def run(ending):
    return subprocess.run([sys.executable, "-c", RUN, ending], stdout=subprocess.PIPE, text=True, check=False).stdout


def test_a_finished_run_leaves_nothing_and_removes_what_a_killed_one_left(tmp_path):
    assert ownership.is_leftover(run("killed").strip())
    assert len(list(tmp_path.glob("cache/runs/*"))) == 1
    assert list(tmp_path.glob("tmp/*"))
    assert run("finished")
    assert [*tmp_path.glob("cache/runs/*"), *tmp_path.glob("tmp/*")] == []


def test_what_a_live_run_uses_is_left_alone(tmp_path):
    with ownership.job_folder(tmp_path / "tmp") as folder:
        assert run("finished")
        assert folder.is_dir()
        assert not ownership.is_leftover(folder.name)


def test_a_jobs_tmp_is_short_and_private(tmp_path):
    with ownership.job_folder(tmp_path / "tmp") as folder:
        ownership.add_short_tmp(folder)
        target = (folder / "tmp").readlink()
        assert (target.parent, len(target.name), target.stat().st_mode & 0o777) == (tmp_path / "tmp", 6, 0o700)


def test_a_tmp_link_that_a_test_changed_is_not_followed(tmp_path):
    (tmp_path / "tmp/mine").mkdir()
    with ownership.job_folder(tmp_path / "tmp") as folder:
        (folder / "tmp").symlink_to(tmp_path / "tmp/mine")
    assert [path.name for path in tmp_path.glob("tmp/*")] == ["mine"]
