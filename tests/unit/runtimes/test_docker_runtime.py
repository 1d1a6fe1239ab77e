"""What is asked of an engine, by what the engine says of itself."""

import re

import pytest

from torchmatrix._protocol.job import Job, Purpose
from torchmatrix._run import jobs
from torchmatrix._run.plan import plan_columns
from torchmatrix._runtimes.interface import Task

ROOTLESS = ["name=seccomp,profile=builtin", "name=rootless"]
CRUN = {"podman": True, "ServerVersion": "5.4.2", "DefaultRuntime": "crun"}
SNAP = {"DockerRootDir": "/var/snap/docker/common/var-lib-docker"}


@pytest.fixture
def plan(workspace_of):
    return lambda stack: plan_columns(workspace_of(f"run {stack} --runtime docker"))[0]


@pytest.fixture
def host_config(workspace_of, write_file, engine_answers):
    """Run a stack on an engine that describes itself so, and return the host config of its container."""

    def run(stack, **info):
        api = engine_answers(**info)
        api.logs.return_value = []
        api.wait.return_value = {"StatusCode": 0}
        write_file("test_it.py")
        workspace = workspace_of(f"run {stack} --runtime docker")
        (column,) = plan_columns(workspace)
        assert column.can_run, column.no_device
        column.runtime.run(
            jobs.launch_for(column, workspace, "image"), [Task(Job(Purpose.DESCRIBE), print, print)], None
        )
        return api.create_container.call_args.kwargs["host_config"]

    return run


def test_only_snaps_docker_runs_without_no_new_privileges(host_config):
    assert host_config("cpu")["SecurityOpt"] == ["no-new-privileges"]
    from_snap = host_config("cpu", **SNAP)
    assert (from_snap["SecurityOpt"], from_snap["CapDrop"]) == ([], ["ALL"])


def test_the_log_is_never_rotated(host_config):
    assert host_config("cpu")["LogConfig"] == {"Type": "json-file", "Config": {"max-size": "1t"}}


def test_rootless_podman_with_crun_keeps_the_users_groups_and_adds_none(host_config, machine):
    machine.amd(90402)
    config = host_config("rocm", SecurityOptions=ROOTLESS, **CRUN)
    assert (config["Annotations"], config.get("GroupAdd")) == ({"run.oci.keep_original_groups": "1"}, None)


def test_podman_as_root_is_not_told_to_keep_groups_since_crun_would_then_add_none(host_config, machine):
    machine.amd(90402)
    assert "Annotations" not in host_config("rocm", **CRUN)


def test_a_rootless_engine_takes_nodes_that_are_open_to_all(host_config, machine):
    machine.amd(90402).node("kfd", 983, 0o666).node("dri/renderD128", 109, 0o666)
    config = host_config("rocm", SecurityOptions=ROOTLESS)
    assert [device["PathInContainer"] for device in config["Devices"]] == ["/dev/kfd", "/dev/dri/renderD128"]


@pytest.mark.parametrize(
    ("info", "reason"),
    [
        ({"SecurityOptions": ROOTLESS}, 'open only to its group.*MODE="0666" in a udev rule, or use `--runtime venv`'),
        ({"SecurityOptions": ["name=userns"]}, "udev rule"),
        ({**CRUN, "SecurityOptions": ROOTLESS, "DefaultRuntime": "runc"}, "with crun"),
        ({**CRUN, "SecurityOptions": ROOTLESS, "ServerVersion": "4.9.3"}, "Podman 5.1 or newer"),
        ({**CRUN, "SecurityOptions": [*ROOTLESS, "name=selinux"]}, "setsebool -P container_use_devices=true"),
        ({"OperatingSystem": "Docker Desktop"}, "virtual machine"),
    ],
)
@pytest.mark.parametrize("stack", ["rocm", "xpu"])
def test_an_engine_that_cannot_pass_a_gpu_in_is_refused_before_a_build(
    plan, machine, engine_answers, stack, info, reason
):
    machine.amd(90402).intel("0xe211", 129).selinux(containers_use_devices=False)
    engine_answers(**info)
    assert re.search(reason, plan(stack).no_device)
    assert plan("cpu").can_run


def test_selinux_is_no_obstacle_once_its_boolean_is_set(plan, machine, engine_answers):
    machine.amd(90402).selinux(containers_use_devices=True)
    engine_answers(SecurityOptions=[*ROOTLESS, "name=selinux"], **CRUN)
    assert plan("rocm").can_run


def test_snaps_docker_gets_device_nodes_but_no_library_of_the_host(plan, machine, engine_answers):
    machine.intel("0xe211").nvidia("9.0").nvidia_libraries()
    engine_answers(**SNAP)
    assert plan("xpu").can_run
    assert "snap does not see this machine's /usr/lib/x86_64-linux-gnu/libcuda.so.1" in plan("cuda").no_device


@pytest.mark.parametrize(
    ("base", "can_run"),
    [("python:3.12-slim-bookworm", False), ("ubuntu:22.04", False), ("python:3.12-slim-trixie", True), ("", True)],
)
def test_a_base_image_must_be_new_enough_for_librocdxg(plan, machine, engine_answers, monkeypatch, base, can_run):
    machine.wsl(rocdxg_glibc="2.38")
    engine_answers(OperatingSystem="Docker Desktop")
    if base:
        monkeypatch.setenv("TORCHMATRIX_BASE_IMAGE", base)
    column = plan("rocm-wsl")
    assert (column.can_run, "need glibc 2.38" in column.no_device) == (can_run, not can_run)


@pytest.mark.parametrize(("security", "rules"), [([], ["c 226:* rw"]), (ROOTLESS, [])])
def test_the_survey_over_tcp_may_read_the_render_nodes_properties(plan, engine_answers, security, rules):
    api = engine_answers(SecurityOptions=security)
    plan("rocm --host tcp://far:2376")
    assert api.create_container.call_args.kwargs["host_config"]["DeviceCgroupRules"] == rules
