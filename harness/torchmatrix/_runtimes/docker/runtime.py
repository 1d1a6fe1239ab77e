"""Runs a job in an unprivileged container. Files are copied in, and events come out through its log."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from docker.types import DeviceRequest, LogConfig

from torchmatrix._base.errors import BuildError
from torchmatrix._base.processes import interruptible
from torchmatrix._protocol.job import Job
from torchmatrix._runtimes import staging
from torchmatrix._runtimes.docker.engine import Engine, machine_name
from torchmatrix._runtimes.docker.images import Images
from torchmatrix._runtimes.interface import Devices, Launch, Progress, Recipe, Task
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import Target
from torchmatrix._vendors.model import Access

CACHE_VOLUME = "torchmatrix-cache"
AGENT_COMMAND = ("python3", "/job/agent")
_TESTER = 1000
# The agent speaks every second.
_SILENCE_SECONDS = 60.0


def in_image(job: Job) -> Job:
    return replace(job, cache="/cache", uv="/opt/uv/bin/uv")


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    pending = b""
    for chunk in chunks:
        *whole, pending = (pending + chunk).split(b"\n")
        yield from (line.decode(errors="replace") for line in whole)


class DockerRuntime:
    name = "docker"

    def __init__(self, engine: Engine, images: Images) -> None:
        self.engine, self.images = engine, images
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
        # By number: the group's name and id differ from host to host, and the image has neither.
        groups = sorted({machine.groups[node] for node in access.nodes} - {0})
        return Devices(hardware, access, groups, machine.root)

    def target(self, stack: Stack) -> Target:
        processor = {"amd64": "x86_64", "arm64": "aarch64"}.get(name := self.engine.info["Architecture"], name)
        return Target(stack.python, f"linux-{processor}")

    def build(self, recipe: Recipe, progress: Progress) -> str:
        return self.images.provide(recipe, progress)

    def discard_built(self) -> None:
        self.images.discard_built()

    def _host_config(self, launch: Launch) -> Any:
        access, root, settings = launch.devices.access, launch.devices.root, launch.stack.settings
        config = self.engine.api.create_host_config(
            binds=[f"{CACHE_VOLUME}:/cache", *(f"{root}{path}:{inside}:ro" for path, inside in access.mounts.items())],
            devices=[f"{root}{node}:{node}:rw" for node in access.nodes],
            device_requests=_device_requests(access),
            group_add=[str(group) for group in launch.devices.group_ids],
            shm_size=settings.shm_size,
            network_mode={True: None, False: "none"}.get(settings.network, settings.network),  # type: ignore[arg-type]
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            log_config=LogConfig(type="json-file"),  # the engine's default may be one that cannot be read back
        )
        if self.engine.info["Podman"] and access.nodes:
            config["Annotations"] = {"run.oci.keep_original_groups": "1"}  # rootless, the host's groups are not mapped
        return config

    @contextmanager
    def _container(self, launch: Launch, job: Job, **options: Any) -> Iterator[str]:
        with self.engine.container(
            launch.environment,
            entrypoint=list(AGENT_COMMAND),
            command=[],
            user=f"{_TESTER}:{_TESTER}",
            environment={**launch.devices.access.env, **launch.devices.hardware.env, **launch.secrets},
            host_config=self._host_config(launch),
            use_config_proxy=False,
            **options,
        ) as container:
            files = {f"job/{name}": item for name, item in staging.job_files(in_image(job), launch.project).items()}
            with staging.as_tar(files, _TESTER) as archive:
                self.engine.api.put_archive(container, "/", archive)
            yield container

    def run(self, launch: Launch, tasks: Sequence[Task], progress: Progress) -> None:
        for task in tasks:
            with self.engine.errors("running the tests"), self._container(launch, task.job) as container:
                self._follow(container, task)

    def _follow(self, container: str, task: Task) -> None:
        api = self.engine.api
        api.start(container)
        for line in interruptible(lambda: _lines(api.logs(container, stream=True, follow=True)), _SILENCE_SECONDS):
            task.on_line(line)
        (ending,) = interruptible(lambda: [api.wait(container)], _SILENCE_SECONDS)
        if status := ending["StatusCode"]:
            cause = (
                "ran out of memory"
                if api.inspect_container(container)["State"].get("OOMKilled")
                else f"ended with status {status}"
            )
            task.on_failure(f"the container {cause} before the tests were over. See run.log.")

    def shell(self, launch: Launch, job: Job) -> int:
        on_terminal = sys.stdin.isatty() and sys.stdout.isatty()
        client = shutil.which("docker") or shutil.which("podman")
        if client is None:
            raise BuildError("`shell` attaches through the `docker` or `podman` command. Install one.")
        with (
            self.engine.errors("opening a shell"),
            self._container(launch, job, stdin_open=True, tty=on_terminal) as container,
        ):
            command = [
                client,
                *(["--remote"] if client.endswith("podman") else []),
                "start",
                "--attach",
                "--interactive",
            ]
            return subprocess.call([*command, container], env={**os.environ, **self.engine.client_variables})


def _device_requests(access: Access) -> list[DeviceRequest] | None:
    if access.cdi_devices:
        return [DeviceRequest(driver="cdi", device_ids=list(access.cdi_devices))]
    return [DeviceRequest(count=-1, capabilities=[["gpu"]])] if access.gpu_request else None
