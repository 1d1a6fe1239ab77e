import subprocess
import sys

import pytest

from torchmatrix._base.errors import BuildError
from torchmatrix._options.load import load
from torchmatrix._runtimes.choice import Runtimes
from torchmatrix._stacks import catalog
from torchmatrix._stacks.sources import Sources


@pytest.fixture
def choose(tmp_path, monkeypatch):
    """Choose a runtime on a machine that has no engine, and only the programs that a test names."""
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    monkeypatch.setenv("PATH", str(tmp_path))

    def choose(name, programs=()):
        for program in programs:
            (tmp_path / program).touch(0o755)
        config = load(tmp_path, None, {"runtime": name})
        return Runtimes(config, Sources()).choose(catalog.get("cpu", config))

    return choose


@pytest.mark.parametrize(
    ("name", "programs", "cause"),
    [("docker", [], "no container engine answers"), ("slurm", [], "`sbatch`"), ("slurm", ["sbatch"], "`apptainer`")],
)
def test_a_runtime_that_cannot_start_says_why(choose, name, programs, cause):
    with pytest.raises(BuildError, match=cause):
        choose(name, programs).check()


def test_auto_takes_a_venv_where_no_engine_answers(choose):
    assert choose("auto").name == "venv"


def test_the_docker_sdk_is_not_imported_before_it_is_chosen():
    script = "import sys, torchmatrix._runtimes.choice; print('docker' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
