"""Reaches a container engine, and looks at the machine that it runs on."""

import contextlib
import functools
import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docker
import requests
import urllib3
from docker.context import ContextAPI
from docker.errors import APIError, DockerException
from docker.tls import TLSConfig
from docker.types import LogConfig
from docker.utils import kwargs_from_env
from packaging.version import Version

from torchmatrix._base.errors import BuildError, is_disk_full
from torchmatrix._base.text import without_credentials
from torchmatrix._runtimes import ownership
from torchmatrix._runtimes.docker import compat, ssh
from torchmatrix._runtimes.docker.address import check_url, is_remote, ssh_command
from torchmatrix._stacks.sources import advice
from torchmatrix._vendors.machine import SURVEY_SCRIPT, Machine, local_machine, parse_survey, run_survey
from torchmatrix._vendors.model import EngineAbilities

RUN_LABEL = "org.torchmatrix.run"
IMAGE_LABEL = "org.torchmatrix.image"
ENGINE_ERRORS = (DockerException, requests.RequestException, urllib3.exceptions.HTTPError, OSError)
# The engine's default log may be one that cannot be read back, or that drops lines once it has some size.
WHOLE_LOG = LogConfig(type="json-file", config={"max-size": "1t"})
_DEFAULT_SOCKET = "/var/run/docker.sock"
_PING_SECONDS = 30  # Podman asks the package manager before it tells its version
_REMOVAL_SECONDS = 20
_REQUEST_SECONDS = 600
_FIRST_PODMAN_WITH_ANNOTATIONS = Version("5.1")
_FIRST_PODMAN_WITH_CDI = Version("5.4")
# The kernel describes an AMD GPU only to a process whose cgroup may read and write that GPU's render node.
_RENDER_NODES_RULE = "c 226:* rw"


def default_url() -> str:
    """Return DOCKER_HOST, or else the Docker context's URL, or else the first socket that exists."""
    if os.environ.get("DOCKER_HOST"):
        return os.environ["DOCKER_HOST"]
    with contextlib.suppress(*ENGINE_ERRORS):
        url = ContextAPI.kwargs_from_context().get("base_url")
        if url and not url.endswith(_DEFAULT_SOCKET):
            return str(url)
    runtime_folder = os.environ.get("XDG_RUNTIME_DIR", "/run")
    for path in (_DEFAULT_SOCKET, f"{runtime_folder}/docker.sock", f"{runtime_folder}/podman/podman.sock"):
        if Path(path).exists():
            return f"unix://{path}"
    return f"unix://{_DEFAULT_SOCKET}"


class Engine:
    def __init__(self, url: str = "") -> None:
        self.url = url or default_url()
        check_url(self.url)
        # The SDK and the commands find such an engine by themselves, together with its TLS settings.
        self._is_remote_default = not url and is_remote(self.url)
        self._surveyed_from_container: Machine | None = None

    @functools.cached_property
    def api(self) -> Any:
        """The SDK's low-level client, which connects at the first use."""
        if self.url.startswith("ssh://"):
            return self._connect_over_ssh()
        try:
            client = self._connect_directly()
        except ENGINE_ERRORS as error:
            fix = "Start it"
            if "Permission denied" in str(error):
                fix = "Join the group that owns its socket"
            raise BuildError(f"no container engine answers at {self.url}. {fix}, or use `--runtime venv`.") from None
        client.api.timeout = _REQUEST_SECONDS
        return client.api

    def _connect_directly(self) -> docker.DockerClient:
        if self._is_remote_default:
            return docker.from_env(timeout=_PING_SECONDS)
        tls: TLSConfig | bool = False
        if is_remote(self.url):
            tls = kwargs_from_env().get("tls", False)
        return docker.DockerClient(base_url=self.url, timeout=_PING_SECONDS, tls=tls)

    def _connect_over_ssh(self) -> Any:
        self._machine_over_ssh  # noqa: B018 - tells a failed login from a missing engine
        tunnel = ssh.Tunnel(self.url)
        try:
            return compat.client_over(tunnel.connect, _REQUEST_SECONDS)
        except ENGINE_ERRORS:
            raise BuildError(
                f"no container engine answers at {self.url}: {tunnel.last_error() or 'it sent nothing'}\n"
                "Make `docker version` work there, for that user."
            ) from None

    @property
    def client_variables(self) -> dict[str, str]:
        """The variables that point the `docker` and `podman` commands at this engine."""
        if self._is_remote_default:
            return {}
        return {"DOCKER_HOST": self.url, "CONTAINER_HOST": self.url}

    @contextlib.contextmanager
    def errors(self, doing: str) -> Iterator[None]:
        """Turn the SDK's errors into a BuildError that says what we were doing."""
        try:
            yield
        except APIError as error:
            text = without_credentials(str(error.explanation or error))
            raise BuildError(f"{doing} failed: {text}\n{advice(text, 'Run `torchmatrix doctor`.')}") from None
        except ENGINE_ERRORS as error:
            if isinstance(error, OSError) and (error.filename or is_disk_full(error)):
                raise  # our own disk, not the engine
            raise BuildError(
                f"the engine at {self.url} stopped answering while {doing}. Check it, and run again."
            ) from None

    @functools.cached_property
    def info(self) -> dict[str, Any]:
        with self.errors("describing itself"):
            return dict(self.api.info())

    @functools.cached_property
    def is_podman(self) -> bool:
        with self.errors("describing itself"):
            components = self.api.version().get("Components") or []
        return any("Podman" in component["Name"] for component in components)

    def check(self) -> None:
        """Raise BuildError unless the engine answers."""
        self.description  # noqa: B018

    @property
    def description(self) -> str:
        if self.is_podman:
            return f"Podman {self.info['ServerVersion']}"
        return f"Docker {self.info['ServerVersion']}"

    @property
    def release(self) -> Version:
        """The engine's version without a distribution's suffix. That of a development build is 0."""
        numbers = re.match(r"\d+(\.\d+)*", self.info["ServerVersion"])
        if numbers is None:
            return Version("0")
        return Version(numbers[0])

    @property
    def has_containerd_store(self) -> bool:
        return ["driver-type", "io.containerd.snapshotter.v1"] in (self.info.get("DriverStatus") or [])

    @property
    def abilities(self) -> EngineAbilities:
        info = self.info
        security = [option.partition(",")[0] for option in info.get("SecurityOptions") or []]
        rootless = "name=rootless" in security
        has_cdi = bool(info.get("CDISpecDirs"))
        keeps_groups = False
        if self.is_podman:
            has_cdi = self.release >= _FIRST_PODMAN_WITH_CDI
            has_crun = Path(info.get("DefaultRuntime", "")).name == "crun"  # runc ignores the request
            keeps_groups = rootless and has_crun and self.release >= _FIRST_PODMAN_WITH_ANNOTATIONS
        return EngineAbilities(
            runtimes=sorted(info.get("Runtimes") or {}),
            cdi=has_cdi,
            cdi_devices=[device["ID"] for device in info.get("DiscoveredDevices") or []],
            podman=self.is_podman,
            snap=info.get("DockerRootDir", "").startswith("/var/snap/"),
            desktop=info.get("OperatingSystem") == "Docker Desktop",
            rootless=rootless,
            maps_groups=rootless or "name=userns" in security,
            keeps_groups=keeps_groups,
            selinux="name=selinux" in security,
        )

    def machine(self, helper_image: str) -> Machine:
        """Look at the devices of the machine that the engine runs on."""
        if not is_remote(self.url):
            return local_machine()
        if self.url.startswith("ssh://"):
            return self._machine_over_ssh
        if self._surveyed_from_container is None:
            self._surveyed_from_container = self._machine_from_container(helper_image)
        return self._surveyed_from_container

    @functools.cached_property
    def _machine_over_ssh(self) -> Machine:
        try:
            return parse_survey(run_survey(ssh_command(self.url, "sh -s /"), self.url))
        except BuildError as error:
            raise BuildError(
                f"{error}\nMake `ssh` log in there with a key and a known host key, and no prompt."
            ) from None

    def _machine_from_container(self, image: str) -> Machine:
        """Survey the machine from a container, which shares /sys and /proc with its host."""
        entrypoint = ["sh", "-c", f"ln -s /sys /proc /host/ && set -- /host\n{SURVEY_SCRIPT}"]
        device_rules = [_RENDER_NODES_RULE]
        if self.abilities.rootless:  # it sets no rules, and Podman refuses one
            device_rules = []
        with self.errors("looking for GPUs"):
            if not self.api.images(image):
                self.api.pull(image)
            config = self.api.create_host_config(
                binds=["/dev:/host/dev:ro"],
                network_mode="none",
                cap_drop=["ALL"],
                device_cgroup_rules=device_rules,
                log_config=WHOLE_LOG,
            )
            with self.container(image, entrypoint=entrypoint, user="0", host_config=config) as container:
                self.api.start(container)
                self.api.wait(container)
                output = self.api.logs(container, stderr=False)
        return parse_survey(output.decode(errors="replace"))

    @contextlib.contextmanager
    def container(self, image: str, **options: Any) -> Iterator[str]:
        """Create a container that is labelled as this run's, yield its id, and remove it."""
        self.remove_leftovers()
        container = self.api.create_container(image, labels={RUN_LABEL: ownership.token()}, **options)["Id"]
        try:
            yield container
        finally:
            self._remove(container)

    def remove_leftovers(self) -> int:
        """Remove the containers of runs that were killed, and return how many there were."""
        count = 0
        for container in self.api.containers(all=True, filters={"label": RUN_LABEL}):
            if ownership.is_leftover(container["Labels"][RUN_LABEL]):
                self._remove(container["Id"])
                count += 1
        return count

    def _remove(self, container: str) -> None:
        def kill_and_remove() -> None:
            with contextlib.suppress(*ENGINE_ERRORS):
                self.api.kill(container)  # Podman's forced removal would wait for a clean stop
            with contextlib.suppress(*ENGINE_ERRORS):
                self.api.remove_container(container, force=True, v=True)

        # An engine that no longer answers must not hold up the report. The next run will find the container.
        thread = threading.Thread(target=kill_and_remove, daemon=True)
        thread.start()
        thread.join(_REMOVAL_SECONDS)
