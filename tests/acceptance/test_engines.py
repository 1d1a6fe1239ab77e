"""What differs from engine to engine. `.ci/run engines` runs these on each of Debian 13's."""

import json
import os
import platform

import pytest

from support.index import Index
from support.sources import PASSING
from torchmatrix._runtimes.docker import engine as engine_module

pytestmark = [pytest.mark.engine, pytest.mark.slow]
DEBIAN_13 = "torchmatrix-base:trixie"


def test_large_results_arrive_whole_whatever_the_engines_log_keeps(docker_desk):
    docker_desk.write(
        "test_it.py",
        """
        import pytest, torch
        @pytest.mark.parametrize("n", range(60))
        def test_it(n):
            print("\\N{SNOWMAN}" * 20_000)
            assert n % 2
        """,
    )
    finished = docker_desk("run", "cpu")
    assert (finished.status, finished.column["counts"]) == (1, {"passed": 30, "failed": 30}), finished


def test_the_systems_own_client_builds_even_if_it_is_older_than_the_engine(docker_desk, engine):
    image = docker_desk("build", "cpu", "--no-check").stdout.split()[-1]
    new_name = f"torchmatrix-test:{docker_desk.marker}"  # so that something must be built
    engine.api.tag(image, *new_name.split(":"))  # Podman wants the two parts apart
    docker_desk.write("test_it.py", PASSING)
    docker_desk.write("torchmatrix.toml", f"[stack.ready]\nvendor = 'cpu'\nimage = '{new_name}'")
    finished = docker_desk("run", "ready", env={"PATH": "/usr/bin:/bin"})
    engine.api.remove_image(new_name)
    assert (finished.status, "building" in finished.stderr) == (0, True), finished
    assert "classic builder is tried" not in (finished.out / "columns/ready/build.log").read_text()


def test_doctor_describes_the_engine(docker_desk, engine):
    report = json.loads(docker_desk("doctor", "cpu", "--json").stdout)
    (described,) = report["engines"].values()
    info = engine.info()
    assert described["info"]["ServerVersion"] == info["ServerVersion"]
    assert described["abilities"]["rootless"] == ("name=rootless" in info["SecurityOptions"])
    assert [finding["ok"] for finding in report["findings"] if finding["subject"] in ("engine", "cpu")] == [True, True]


def test_a_container_surveys_the_machine_as_it_does_over_tcp(engine, monkeypatch):
    local_engine = engine_module.Engine()
    local_engine.check()
    monkeypatch.setattr(engine_module, "is_remote", lambda url: True)
    machine = local_engine.machine(os.environ.get("TORCHMATRIX_BASE_IMAGE", "python:3.11-slim-bookworm"))
    assert machine.files["/proc/sys/kernel/osrelease"] == platform.release()


def test_rocm_wsl_runs_on_debian_13_with_its_python(docker_desk, real_machine, engine, tmp_path):
    if not engine.images.list(DEBIAN_13):
        pytest.skip(f"needs {DEBIAN_13}, which `.ci/run engines` makes")
    real_machine.wsl(rocdxg_glibc="2.38")
    index = Index(tmp_path / "index")
    index.torch("whl/rocm7.2", "2.14.0+rocm7.2", ["triton-rocm"])
    index.wheel("whl/rocm7.2", "triton-rocm", "3.8.0")
    docker_desk.env["TORCHMATRIX_TORCH_INDEX_URL"] = f"{index.url}/whl"
    docker_desk.write(
        "torchmatrix.toml", "env.STAND_IN_GPUS = '1'\n[stack.rocm-wsl]\npython = '3.13'\ntorch = '2.14.0'"
    )
    docker_desk.write(
        "test_it.py",
        """
        import ctypes, os, sys, torch
        def test_device(device): torch.ones(1, device=device)
        def test_system(): assert (sys.version_info[:2], os.confstr("CS_GNU_LIBC_VERSION")) == ((3, 13), "glibc 2.41")
        def test_libraries():
            for name in ("libelf.so.1", "libnuma.so", "libdrm_amdgpu.so.1", "libatomic.so.1", "libquadmath.so.0"):
                ctypes.CDLL(name)
        """,
    )
    too_old = docker_desk("doctor", "rocm-wsl", env={"TORCHMATRIX_BASE_IMAGE": "torchmatrix-base:bookworm"})
    finished = docker_desk("run", "rocm-wsl", env={"TORCHMATRIX_BASE_IMAGE": DEBIAN_13})
    index.close()
    assert (too_old.status, "need glibc 2.38" in too_old.stdout) == (3, True), too_old
    assert (finished.status, finished.column["counts"]) == (0, {"passed": 3}), finished
