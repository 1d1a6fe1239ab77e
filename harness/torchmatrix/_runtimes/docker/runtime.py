"""Runs a job in an unprivileged container. Files are copied in, and events come out through its log."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from docker.types import DeviceRequest

from torchmatrix._base.errors import BuildError
from torchmatrix._base.processes import interruptible
from torchmatrix._protocol.job import Job
from torchmatrix._runtimes import glibc, package_access, staging
from torchmatrix._runtimes.docker import obstacles
from torchmatrix._runtimes.docker.address import is_remote, machine_name
from torchmatrix._runtimes.docker.engine import WHOLE_LOG, Engine
from torchmatrix._runtimes.docker.images import Images
from torchmatrix._runtimes.image_layout import AGENT_COMMAND, in_image
from torchmatrix._runtimes.interface import Devices, Launch, Progress, Recipe, Task
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import Target
from torchmatrix._vendors.model import Access

CACHE_VOLUME = "torchmatrix-cache"
_TESTER_UID = 1000
_PROCESSORS = {"amd64": "x86_64", "arm64": "aarch64"}
# The agent sends a line every second.
_SILENCE_SECONDS = 60.0


class DockerRuntime:
    name = "docker"

    def __init__(self, engine: Engine, images: Images) -> None:
        self.engine = engine
        self.images = images
        self.machine_name = machine_name(engine.url)

    def check(self) -> None:
        self.engine.check()

    def devices(self, stack: Stack) -> Devices:
        if stack.vendor.device == "cpu":
            return Devices()
        machine = self.engine.machine(stack.image or stack.base_image)
        hardware = stack.vendor.find(machine, stack.wheel)
        abilities = replace(self.engine.abilities, driver_folder=stack.settings.nvidia_driver_dir)
        access = stack.vendor.access(machine, stack.wheel, abilities)
        obstacles.check(machine, access, abilities)
        glibc.check_base_image(stack, machine)
        if abilities.keeps_groups and not is_remote(self.engine.url):
            stack.vendor.check_local_access(machine)

        group_ids = set()
        if not abilities.maps_groups:
            # By number: the group's name and id differ from host to host, and the image has neither.
            group_ids = {machine.device_nodes[node].group for node in access.nodes}
            group_ids.discard(0)
        return Devices(hardware, access, sorted(group_ids), machine.root)

    def target(self, stack: Stack) -> Target:
        architecture = self.engine.info["Architecture"]
        processor = _PROCESSORS.get(architecture, architecture)
        return Target(stack.python, f"linux-{processor}")

    def build(self, recipe: Recipe, progress: Progress) -> str:
        return self.images.provide(recipe, progress)

    def discard_built(self) -> None:
        self.images.discard_built()

    def run(self, launch: Launch, tasks: Sequence[Task], progress: Progress) -> None:
        for task in tasks:
            with self.engine.errors("running the tests"), self._container(launch, task.job) as container:
                self._start_and_follow(container, task)

    def _start_and_follow(self, container: str, task: Task) -> None:
        api = self.engine.api
        api.start(container)
        for line in interruptible(lambda: _lines(api.logs(container, stream=True, follow=True)), _SILENCE_SECONDS):
            task.on_line(line)

        (ending,) = interruptible(lambda: [api.wait(container)], _SILENCE_SECONDS)
        status = ending["StatusCode"]
        if status == 0:
            return
        cause = f"ended with status {status}"
        if api.inspect_container(container)["State"].get("OOMKilled"):
            cause = "ran out of memory"
        task.on_failure(f"the container {cause} before the tests were over. See run.log.")

    def shell(self, launch: Launch, job: Job) -> int:
        client = _client_command()
        on_terminal = sys.stdin.isatty() and sys.stdout.isatty()
        env = {**os.environ, **self.engine.client_variables}
        with (
            self.engine.errors("opening a shell"),
            self._container(launch, job, stdin_open=True, tty=on_terminal) as container,
        ):
            return subprocess.call([*client, "start", "--attach", "--interactive", container], env=env)

    @contextmanager
    def _container(self, launch: Launch, job: Job, **options: Any) -> Iterator[str]:
        """Yield a container that holds the job's folder, and has not started yet."""
        secrets = package_access.job_secrets(launch, job)
        with self.engine.container(
            launch.environment,
            entrypoint=list(AGENT_COMMAND),
            command=[],
            user=f"{_TESTER_UID}:{_TESTER_UID}",
            environment={**launch.devices.access.env, **launch.devices.hardware.env, **secrets},
            host_config=self._host_config(launch),
            use_config_proxy=False,
            **options,
        ) as container:
            job_files = staging.job_files(in_image(job), launch.project, package_access.certificates(launch.sources))
            files = {f"job/{name}": content for name, content in job_files.items()}
            with staging.as_tar(files, _TESTER_UID) as archive:
                self.engine.api.put_archive(container, "/", archive)
            yield container

    def _host_config(self, launch: Launch) -> Any:
        devices, settings = launch.devices, launch.stack.settings
        binds = [f"{CACHE_VOLUME}:/cache"]
        for mount in devices.access.mounts:
            binds.append(f"{devices.root}{mount.source}:{mount.target}:ro")
        abilities = self.engine.abilities
        security_options = ["no-new-privileges"]
        if abilities.snap:  # with that option, its AppArmor profile lets a container start no program
            security_options = []

        config = self.engine.api.create_host_config(
            binds=binds,
            devices=[f"{devices.root}{node}:{node}:rw" for node in devices.access.nodes],
            device_requests=_device_requests(devices.access),
            group_add=[str(group_id) for group_id in devices.group_ids],
            shm_size=settings.shm_size,
            network_mode=_network_mode(settings.network),
            cap_drop=["ALL"],
            security_opt=security_options,
            log_config=WHOLE_LOG,
        )
        if abilities.keeps_groups and devices.access.nodes:
            config["Annotations"] = {"run.oci.keep_original_groups": "1"}
        return config


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    """Join chunks of a container's log into whole lines."""
    unfinished = b""
    for chunk in chunks:
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        for line in lines:
            yield line.decode(errors="replace")


def _client_command() -> list[str]:
    if shutil.which("docker"):
        return ["docker"]
    if shutil.which("podman"):
        return ["podman", "--remote"]
    raise BuildError("`shell` attaches through the `docker` or `podman` command. Install one.")


def _network_mode(network: bool | str) -> str | None:
    if network is True:
        return None  # the engine's default
    if network is False:
        return "none"
    return network


def _device_requests(access: Access) -> list[DeviceRequest] | None:
    if access.cdi_devices:
        return [DeviceRequest(driver="cdi", device_ids=list(access.cdi_devices))]
    if access.gpu_request:
        return [DeviceRequest(count=-1, capabilities=[["gpu"]])]
    return None
