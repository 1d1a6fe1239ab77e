"""Slow builds: behind a proxy, a login or a mirror, and from a git server, each on loopback; and what they leave."""

import subprocess

import pytest

from support.index import Index
from support.machines import Tree
from support.sources import PASSING
from torchmatrix._runtimes.docker import buildkit
from torchmatrix._runtimes.docker.engine import Engine

pytestmark = [pytest.mark.engine, pytest.mark.servers]


@pytest.fixture
def private(docker_desk, tmp_path):
    """Makes an index whose torch no other image has, so that a build must ask it."""
    docker_desk.write("test_it.py", PASSING)
    made = []

    def make(login=""):
        made.append(index := Index(tmp_path / "private", login))
        index.torch("whl/cpu", "2.12.0+cpu", extra=f"\n# {docker_desk.marker}")
        docker_desk.env["TORCHMATRIX_CACHE_DIR"] = str(tmp_path / "cache")
        return index

    yield make
    made[0].close()


def test_a_login_from_netrc_reaches_the_build(docker_desk, private, tmp_path):
    url = private("user:qq:zz").url.replace("user:qq:zz@", "")
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login user password qq:zz\n")
    env = {"TORCHMATRIX_TORCH_INDEX_URL": f"{url}/whl", "NETRC": str(tmp_path / "netrc")}
    finished = docker_desk("run", "cpu@2.12.0", env=env)
    assert finished.status == 0, finished


def test_a_proxy_reaches_the_build_and_not_the_tests(docker_desk, private):
    proxy = private()
    docker_desk.write("test_it.py", "import os, torch\ndef test_a(): assert 'http_proxy' not in os.environ")
    # The .invalid domain resolves nowhere, so only the proxy can answer for it.
    env = {"TORCHMATRIX_TORCH_INDEX_URL": "http://wheels.invalid/whl", "http_proxy": proxy.url}
    finished = docker_desk("run", "cpu@2.12.0", env=env)
    assert finished.status == 0, finished


def test_apt_asks_the_mirror(docker_desk, private):
    mirror = private()
    docker_desk.write("torchmatrix.toml", f"apt = ['no-such-package']\napt-mirror = '{mirror.url}/apt'")
    assert docker_desk("run", "cpu").status == 3
    assert any(path.startswith("/apt/debian/dists/") for path in mirror.requests)


def serve_git_package(server, setup):
    """Put a package called `built` on the server, and return its commit."""
    source = Tree(server.root / "source").file("setup.py", f"from setuptools import setup\n{setup}").root
    for command in ("init", "add setup.py", "-c user.name=T -c user.email=t@example.org commit -m a"):
        subprocess.run(["git", *command.split()], cwd=source, check=True, capture_output=True)
    subprocess.run(["git", "update-server-info"], cwd=source, check=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=source, text=True).strip()
    (source / ".git").rename(server.root / "built.git")
    return commit


def test_a_git_pin_is_built_in_the_image_against_its_torch(docker_desk, private):
    server = private()
    setup = "open('built.py', 'w').write(f'TORCH = {torch.__version__!r}')\nsetup(name='built', py_modules=['built'])"
    commit = serve_git_package(server, f"import torch\n{setup}")
    pin = f"name = 'built'\ngit = '{server.url}/built.git'\ncommit = '{commit}'"
    docker_desk.write("torchmatrix.toml", f"[[stack.cpu.source]]\n{pin}")
    docker_desk.write("test_it.py", "import built, torch\ndef test_a(): assert built.TORCH == torch.__version__")
    finished = docker_desk("run", "cpu")
    assert finished.status == 0, finished


def test_a_git_url_in_a_requirements_file_is_installed_in_the_image(docker_desk, private):
    server = private()
    serve_git_package(server, "open('built.py', 'w').close()\nsetup(name='built', version='1', py_modules=['built'])")
    docker_desk.write("requirements.txt", f"git+{server.url}/built.git")
    docker_desk.write("test_it.py", "import built, torch\ndef test_a(): pass")
    finished = docker_desk("run", "cpu")
    assert finished.status == 0, finished


def test_a_removed_image_leaves_no_layer_in_buildkits_cache(docker_desk, private, engine):
    ours = Engine(docker_desk.env.get("DOCKER_HOST", ""))
    if not buildkit.find_client(ours, "host"):
        pytest.skip("needs a docker command with BuildKit")

    def wheel_layers():
        return {record["ID"] for record in engine.df()["BuildCache"] or () if "tools.txt" in record["Description"]}

    env = {"TORCHMATRIX_TORCH_INDEX_URL": f"{private().url}/whl"}
    assert docker_desk("run", "cpu").status == 0
    before = wheel_layers()
    image = docker_desk("run", "cpu@2.12.0", env=env).columns["cpu@2.12.0"]["facts"]["environment"]
    made = wheel_layers() - before
    engine.images.remove(image)
    buildkit.drop_unused_layers(ours)
    assert made - wheel_layers()
    assert before & wheel_layers()
