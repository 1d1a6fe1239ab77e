"""Other engines: a second Docker daemon behind sshd, a registry, and Podman. All are real, and on this machine."""

import signal

import pytest

from support import servers as real
from support.command import wait_until
from support.index import Index
from support.sources import PASSING, SO_FAR, THREE_THEN_STUCK

pytestmark = [pytest.mark.engine, pytest.mark.servers, pytest.mark.xdist_group("remote")]


@pytest.fixture(scope="module")
def second(servers):
    return real.Dockerd(servers)


@pytest.fixture(scope="module")
def sshd(servers, second):
    return real.Sshd(servers, second.url)


@pytest.fixture(scope="module")
def registry(servers, engine):
    repository = real.registry(servers)
    yield repository
    for image in engine.images.list(repository):
        for tag in image.tags:
            if tag.startswith(repository):
                engine.images.remove(tag)


@pytest.fixture(scope="module")
def pushes():
    return []


@pytest.fixture
def far_desk(docker_desk, sshd, registry, pushes):
    """The `far` stack is on the second daemon, which has no base image: it can only pull."""
    docker_desk.env |= {"PATH": sshd.path, "TORCHMATRIX_REGISTRY": registry}
    docker_desk.write("torchmatrix.toml", "workers = 1\n[stack.far]\nextends = 'cpu'\nhost = 'ssh://Far'")
    docker_desk.write("test_it.py", PASSING)
    if not pushes:
        pushes.append(docker_desk("build", "cpu", "--push", "--no-check"))
    assert pushes[0].status == 0, pushes[0]
    return docker_desk


def start_stuck(desk, *stacks):
    desk.write("test_it.py", THREE_THEN_STUCK.replace("n == 3", "n == 3 and os.environ['TORCHMATRIX_STACK'] == 'far'"))
    process = desk.start("run", *stacks)
    results = desk.folder / "results/columns/far/results.jsonl"
    wait_until(lambda: process.poll() is not None or (results.exists() and results.read_text().count("\n") == 3), 600)
    assert process.poll() is None, process.communicate()
    return process


def test_two_daemons_give_one_report_and_the_second_pulls_what_the_first_pushed(far_desk, second, sshd, registry):
    logins = sshd.logins()
    finished = far_desk("run", "cpu", "far")
    assert (finished.status, finished.outcomes("cpu"), finished.outcomes("far")) == (0, *[{"test_a": "passed"}] * 2)
    near, far = (finished.columns[name]["facts"] for name in ("cpu", "far"))
    assert (far["host"], far["environment"]) == ("ssh://Far", near["environment"])
    (image,) = second.api.images()
    assert set(image["RepoTags"]) == {far["environment"], f"{registry}:{far['environment'].partition(':')[2]}"}
    assert "building" not in finished.stderr
    assert sshd.logins() - logins <= 4
    assert second.api.containers(all=True) == []


def test_two_hosts_give_two_columns(far_desk, second):
    finished = far_desk("run", "cpu", "--host", "ssh://Far", "--host", second.url)
    statuses = {name: column["status"] for name, column in finished.columns.items()}
    assert statuses == {"cpu+Far": "passed", "cpu+second": "passed"}, finished


def test_a_cut_connection_keeps_the_results_so_far_and_the_other_column_goes_on(far_desk, second, sshd):
    process = start_stuck(far_desk, "far", "cpu")
    sshd.cut()
    try:
        finished = far_desk.finish(process)
    finally:
        sshd.start()
    assert (finished.status, finished.outcomes("far"), finished.columns["cpu"]["counts"]) == (3, SO_FAR, {"passed": 6})
    assert "ssh://Far stopped answering" in finished.columns["far"]["reason"]
    assert "Traceback" not in finished.text
    assert len(second.api.containers()) == 1
    assert far_desk("run", "far", "--", "-k", "0").status == 0
    assert second.api.containers(all=True) == []


def test_ctrl_c_removes_the_far_container(far_desk, second):
    process = start_stuck(far_desk, "far")
    process.send_signal(signal.SIGINT)
    finished = far_desk.finish(process)
    assert (finished.status, finished.outcomes()) == (130, SO_FAR)
    assert second.api.containers(all=True) == []
    wait_until(lambda: not far_desk.processes(), 10)


def test_docker_host_may_name_an_ssh_host_and_a_shell_opens_there(far_desk):
    shell = far_desk("shell", "cpu", "--", "sh", "-c", "cat; exit 7", stdin="typed\n", env={"DOCKER_HOST": "ssh://Far"})
    assert (shell.status, shell.stdout) == (7, "typed\n"), shell


def test_an_unknown_host_key_is_refused(desk, sshd):
    desk.write("test_it.py", PASSING)
    before = sshd.logins(), sshd.known_hosts.read_text()
    finished = desk("run", "cpu", "--runtime", "docker", "--host", "ssh://stranger", env={"PATH": sshd.path})
    assert finished.status == 3, finished
    assert "Host key verification failed" in finished.column["reason"]
    assert (sshd.logins(), sshd.known_hosts.read_text()) == before


def test_a_login_with_no_engine_behind_it_says_so(desk):
    desk.write("test_it.py", PASSING)
    with real.Servers() as own:
        path = real.Sshd(own, f"unix://{own.folder}/absent.sock").path
        finished = desk("run", "cpu", "--runtime", "docker", "--host", "ssh://Far", env={"PATH": path})
    assert finished.status == 3, finished
    assert "absent.sock" in finished.column["reason"]


def test_podman_builds_and_runs_and_keeps_no_credential(docker_desk, engine, tmp_path):
    index = Index(tmp_path / "private", login="user:qqzzjjqqzzjj")
    index.torch("whl/cpu", "2.15.0+cpu")
    docker_desk.write("test_it.py", "import os, torch\ndef test_user(): assert os.getuid() == 1000")
    with real.Servers() as own:
        own.callback(index.close)
        podman = real.Podman(own)
        if base := docker_desk.env.get("TORCHMATRIX_BASE_IMAGE"):  # it may be in no registry
            podman.api.load_image(engine.api.get_image(base))
        finished = docker_desk(
            "run", "cpu", env={"DOCKER_HOST": podman.url, "TORCHMATRIX_TORCH_INDEX_URL": f"{index.url}/whl"}
        )
        assert (finished.status, finished.outcomes()) == (0, {"test_user": "passed"}), finished
        image = finished.column["facts"]["environment"]
        history = podman("history", "--no-trunc", image)
        assert "wheels.sh" in history
        assert "qqzzjj" not in history + podman("inspect", image) + finished.text
        assert podman.api.containers(all=True) == []
        own_cache = {"DOCKER_HOST": podman.url, "TORCHMATRIX_CACHE_DIR": str(tmp_path / "cache")}
        cleaned = docker_desk("clean", env=own_cache)
        assert image not in podman("images", "--format={{.Repository}}:{{.Tag}}"), cleaned
