import pytest

from torchmatrix._base.locations import cache_folder
from torchmatrix._base.processes import acquire_lock
from torchmatrix._cli.main import main
from torchmatrix._runtimes import ownership


@pytest.fixture
def leftovers(working_folder):
    files = [cache_folder("runs") / f"{number:08}.lock" for number in range(7)]
    files.append(cache_folder("locks") / "gpu.lock")
    for file in files:
        file.touch()
    return files


def test_the_empty_files_of_ended_runs_go(leftovers, capsys):
    owner = ownership.owner()
    assert main(["clean", "--dry-run"]) == 0
    assert "would remove 7 lock files" in capsys.readouterr().out
    assert all(file.exists() for file in leftovers)
    assert main(["clean"]) == 0
    assert not any(file.exists() for file in leftovers)
    assert ownership.owner() == owner


def test_nothing_goes_while_a_run_is_live(leftovers):
    with acquire_lock(leftovers[0]):
        assert main(["clean"]) == 3
    assert all(file.exists() for file in leftovers[1:])
