import os
import shutil
from unittest import mock

import docker
import hypothesis
import pytest

from support.command import Desk, clean_environment
from support.index import STAND_IN_TORCH, Index
from support.machines import Tree
from support.servers import Servers
from torchmatrix._runtimes.docker.engine import Engine

hypothesis.settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session")
def _home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    shutil.copytree(STAND_IN_TORCH, home / "site" / "torch")
    return home


@pytest.fixture
def desk(tmp_path, _home):
    """No GPU, no engine, and a stand-in torch in the interpreter."""
    env = {
        **clean_environment(),
        "TORCHMATRIX_CACHE_DIR": str(_home / "cache"),
        "TORCHMATRIX_DATA_DIR": str(tmp_path / "data"),
        "TORCHMATRIX_SYSROOT": str(Tree(tmp_path / "machine").root),
        "TORCHMATRIX_RUNTIME": "current",
        "DOCKER_HOST": f"unix://{tmp_path}/no-engine.sock",
        "PYTHONPATH": str(_home / "site"),
    }
    return Desk(tmp_path / "project", env)


@pytest.fixture
def machine(tmp_path):
    return Tree(tmp_path / "machine")


@pytest.fixture
def gpu_desk(desk, machine):
    machine.nvidia("9.0")
    desk.write("torchmatrix.toml", 'env = { STAND_IN_GPUS = "1" }')
    return desk


@pytest.fixture
def index(tmp_path):
    """PyPI and the PyTorch index, with nothing but the test tools on them."""
    served = Index(tmp_path / "index").with_tools()
    yield served
    served.close()


@pytest.fixture
def venv_desk(desk, index, tmp_path):
    """Builds venvs from `index` alone."""
    del desk.env["PYTHONPATH"]
    desk.env |= {
        **index.variables,
        "TORCHMATRIX_RUNTIME": "venv",
        "UV_CACHE_DIR": str(tmp_path / "uv"),
        "PIP_CONFIG_FILE": os.devnull,
    }
    desk.env["TORCHMATRIX_CACHE_DIR"] = str(tmp_path / "cache")
    return desk


@pytest.fixture(scope="session")
def torch_index(tmp_path_factory):
    """Stand-ins for the PyTorch index's wheels. All else comes from the real PyPI."""
    served = Index(tmp_path_factory.mktemp("torch-index"))
    served.torch("whl/cpu", "2.15.0+cpu")
    served.torch("whl/cpu", "2.11.0+cpu")
    yield served
    served.close()


@pytest.fixture
def online_desk(desk, torch_index):
    del desk.env["PYTHONPATH"]
    desk.env |= {"TORCHMATRIX_TORCH_INDEX_URL": f"{torch_index.url}/whl", "TORCHMATRIX_RUNTIME": "venv"}
    return desk


@pytest.fixture(scope="session")
def engine():
    try:
        client = docker.from_env(timeout=600)
    except docker.errors.DockerException:
        pytest.skip("no container engine answers")
    yield client
    client.close()


@pytest.fixture
def engine_answers(working_folder, monkeypatch):
    """For unit tests: stand in for the SDK's client, as an engine that describes itself with these keys."""

    def answer(*, podman=False, **info):
        api = mock.create_autospec(docker.APIClient, instance=True)
        api.info.return_value = {"ServerVersion": "26.1.5+dfsg1", "Architecture": "x86_64", **info}
        api.info.return_value.setdefault("DockerRootDir", "/absent")
        api.version.return_value = {"Components": [{"Name": "Podman Engine" if podman else "Engine"}]}
        api.create_host_config = lambda **options: docker.types.HostConfig("1.41", **options)
        api.create_container.return_value = {"Id": "made"}
        api.containers.return_value = api.networks.return_value = []
        api.logs.return_value = b""
        monkeypatch.setattr(Engine, "api", api)
        return api

    return answer


@pytest.fixture(scope="module")
def servers():
    with Servers() as started:
        yield started


@pytest.fixture
def docker_desk(online_desk, engine):
    env = online_desk.env
    env |= {"TORCHMATRIX_RUNTIME": "docker", "TORCHMATRIX_BUILD_NETWORK": "host"}  # the stand-in index is on loopback
    del env["DOCKER_HOST"]
    env |= {name: os.environ[name] for name in ("DOCKER_HOST", "TORCHMATRIX_BASE_IMAGE") if name in os.environ}
    return online_desk


@pytest.fixture
def real_machine(docker_desk):
    """The desk's machine, with real device nodes, in a folder that a rootless engine may enter too."""
    if os.geteuid():
        pytest.skip("only root can make device nodes")
    with Servers() as own:
        tree = Tree(own.folder / "machine", real_nodes=True)
        docker_desk.env["TORCHMATRIX_SYSROOT"] = str(tree.root)
        yield tree


@pytest.fixture(
    params=[pytest.param("venv", marks=pytest.mark.network), pytest.param("docker", marks=pytest.mark.engine)]
)
def built_desk(request):
    return request.getfixturevalue({"venv": "online_desk", "docker": "docker_desk"}[request.param])


@pytest.fixture(params=["current", pytest.param("docker", marks=pytest.mark.engine)])
def any_desk(request):
    return request.getfixturevalue({"current": "desk", "docker": "docker_desk"}[request.param])


@pytest.fixture(params=["1", pytest.param("2", marks=pytest.mark.slow)], ids=["one-process", "two-workers"])
def either_mode(request, desk):
    """Makes the desk run projects in one plain process, and in the slow session with workers."""
    if request.param != "1":
        desk.env["TORCHMATRIX_WORKERS"] = request.param
    return int(request.param)
