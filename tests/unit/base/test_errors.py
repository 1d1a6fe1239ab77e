import errno
import os
from pathlib import Path

import pytest

from torchmatrix._base.errors import explain_os_error
from torchmatrix._base.files import replacing


def disk_full(*names):
    return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), *names)


@pytest.fixture(autouse=True)
def _cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHMATRIX_CACHE_DIR", str(tmp_path / "cache"))


def test_a_failed_write_names_its_folder_and_keeps_the_old_file(tmp_path):
    report = tmp_path / "report.json"
    report.write_text("old")
    with pytest.raises(OSError, match=r"report\.json") as raised, replacing(report):
        raise disk_full()
    message = explain_os_error(raised.value)
    assert f"the disk that holds {tmp_path} is full" in message
    assert "torchmatrix clean" in message
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_cleaning_is_not_advised_for_another_disk(tmp_path):
    assert Path("/dev").stat().st_dev != tmp_path.stat().st_dev
    message = explain_os_error(disk_full("/dev/results/report.json"))
    assert "holds /dev is full" in message
    assert "clean" not in message


def test_a_failed_copy_names_where_it_wrote(tmp_path):
    assert "holds /dev is full" in explain_os_error(disk_full(str(tmp_path / "a"), None, "/dev/b"))


def test_another_error_names_its_file():
    error = PermissionError(errno.EACCES, "Permission denied", "results")
    assert explain_os_error(error).startswith("results cannot be used: Permission denied.")
