"""Reaching a container engine, and looking at the machine that it runs on."""

import contextlib
import errno
import functools
import os
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import docker
import requests
import urllib3
from docker.context import ContextAPI
from docker.errors import APIError, DockerException
from docker.utils import kwargs_from_env
from packaging.version import Version

from torchmatrix._base.errors import BuildError, UsageError
from torchmatrix._base.text import without_credentials
from torchmatrix._runtimes import ownership
from torchmatrix._runtimes.docker import ssh
from torchmatrix._runtimes.local import THIS_MACHINE
from torchmatrix._stacks.sources import advice
from torchmatrix._vendors.machine import SURVEY_SCRIPT, Machine, local_machine, parse_survey, run_survey
from torchmatrix._vendors.model import EngineAbilities

RUN_LABEL = "org.torchmatrix.run"
IMAGE_LABEL = "org.torchmatrix.image"
_DEFAULT_SOCKET = "unix:///var/run/docker.sock"
_PING_SECONDS = 30  # Podman asks the package manager before it tells its version
_REMOVAL_SECONDS = 20
_REQUEST_SECONDS = 600
ENGINE_ERRORS = (DockerException, requests.RequestException, urllib3.exceptions.HTTPError, OSError)


def default_url() -> str:
    """DOCKER_HOST, then the Docker context, then the first socket that exists."""
    if url := os.environ.get("DOCKER_HOST"):
        return url
    with contextlib.suppress(*ENGINE_ERRORS):
        url = ContextAPI.kwargs_from_context().get("base_url")
        if url and not url.endswith("/var/run/docker.sock"):
            return str(url)
    runtime_folder = os.environ.get("XDG_RUNTIME_DIR", "/run")
    sockets = ("/var/run/docker.sock", f"{runtime_folder}/docker.sock", f"{runtime_folder}/podman/podman.sock")
    return next((f"unix://{path}" for path in sockets if Path(path).exists()), _DEFAULT_SOCKET)


def is_remote(url: str) -> bool:
    return "unix" not in urlsplit(url).scheme


def machine_name(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2] if is_remote(url) else THIS_MACHINE


class Engine:
    def __init__(self, url: str = "") -> None:
        self._is_default = not url
        self.url = url or default_url()
        if urlsplit(self.url).scheme not in ("unix", "http+unix", "ssh", "tcp", "http", "https"):
            raise UsageError(f"`{self.url}` is not an engine's URL. Write ssh://HOST, tcp://HOST:PORT or unix://PATH.")
        if self.url.startswith("ssh://"):
            ssh.command(self.url, "")  # a malformed URL fails before any column starts

    @functools.cached_property
    def api(self) -> Any:
        if self.url.startswith("ssh://"):
            return self._api_over_ssh()
        try:
            if self._is_default and is_remote(self.url):
                client = docker.from_env(timeout=_PING_SECONDS)  # with the TLS settings of the variables or the context
            else:
                tls = is_remote(self.url) and kwargs_from_env().get("tls", False)
                client = docker.DockerClient(base_url=self.url, timeout=_PING_SECONDS, tls=tls)
            client.api.timeout = _REQUEST_SECONDS
            return client.api
        except ENGINE_ERRORS as error:
            denied = "Permission denied" in str(error)
            fix = "Join the group that owns its socket" if denied else "Start it"
            raise BuildError(f"no container engine answers at {self.url}. {fix}, or use `--runtime venv`.") from None

    def _api_over_ssh(self) -> Any:
        self._over_ssh  # noqa: B018 - tells a failed login from a missing engine
        tunnel = ssh.Tunnel(self.url)
        try:
            return tunnel.client(_REQUEST_SECONDS)
        except ENGINE_ERRORS:
            raise BuildError(
                f"no container engine answers at {self.url}: {tunnel.complaint() or 'it sent nothing'}\n"
                "Make `docker version` work there, for that user."
            ) from None

    @property
    def client_variables(self) -> dict[str, str]:
        """Points the `docker` and `podman` commands at this engine. They find a remote default by themselves."""
        return {} if self._is_default and is_remote(self.url) else {"DOCKER_HOST": self.url, "CONTAINER_HOST": self.url}

    @contextlib.contextmanager
    def errors(self, doing: str) -> Iterator[None]:
        try:
            yield
        except APIError as error:
            text = without_credentials(str(error.explanation or error))
            raise BuildError(f"{doing} failed: {text}\n{advice(text, 'Run `torchmatrix doctor`.')}") from None
        except ENGINE_ERRORS as error:
            if isinstance(error, OSError) and (error.filename or error.errno in (errno.ENOSPC, errno.EDQUOT)):
                raise  # our own disk, not the engine
            raise BuildError(
                f"the engine at {self.url} stopped answering while {doing}. Check it, and run again."
            ) from None

    @functools.cached_property
    def info(self) -> dict[str, Any]:
        with self.errors("describing itself"):
            components = self.api.version().get("Components") or []
            return {**self.api.info(), "Podman": any("Podman" in part["Name"] for part in components)}

    def check(self) -> None:
        """Raise BuildError unless the engine answers."""
        self.info  # noqa: B018

    @property
    def description(self) -> str:
        return f"{'Podman' if self.info['Podman'] else 'Docker'} {self.info['ServerVersion']}"

    @property
    def abilities(self) -> EngineAbilities:
        podman = self.info["Podman"]
        return EngineAbilities(
            nvidia_runtime="nvidia" in (self.info.get("Runtimes") or {}),
            cdi=Version(self.info["ServerVersion"].partition("-")[0]) >= Version("5.4")
            if podman
            else bool(self.info.get("CDISpecDirs")),
            podman=podman,
        )

    @functools.cached_property
    def _over_ssh(self) -> Machine:
        try:
            return parse_survey(run_survey(ssh.command(self.url, "sh -s /"), self.url))
        except BuildError as error:
            raise BuildError(
                f"{error}\nMake `ssh` log in there with a key and a known host key, and no prompt."
            ) from None

    def machine(self, helper_image: str) -> Machine:
        if not is_remote(self.url):
            return local_machine()
        if self.url.startswith("ssh://"):
            return self._over_ssh
        # With nothing but the engine's API, a container looks: it shares /sys and /proc with its host.
        script = f"ln -s /sys /proc /host/ && set -- /host\n{SURVEY_SCRIPT}"
        with self.errors("looking for GPUs"):
            if not self.api.images(helper_image):
                self.api.pull(helper_image)
            config = self.api.create_host_config(binds=["/dev:/host/dev:ro"], network_mode="none", cap_drop=["ALL"])
            with self.container(
                helper_image, entrypoint=["sh", "-c", script], user="0", host_config=config
            ) as container:
                self.api.start(container)
                self.api.wait(container)
                machine = parse_survey(self.api.logs(container, stderr=False).decode(errors="replace"))
        offered = [found["ID"] for found in self.info.get("DiscoveredDevices") or [] if "nvidia.com/gpu" in found["ID"]]
        return replace(machine, sections={**machine.sections, "cdi": offered})

    @contextlib.contextmanager
    def container(self, image: str, **options: Any) -> Iterator[str]:
        self.remove_leftovers()
        name = self.api.create_container(image, labels={RUN_LABEL: ownership.token()}, **options)["Id"]
        try:
            yield name
        finally:
            self._remove(name)

    def _remove(self, container: str) -> None:
        def remove() -> None:
            with contextlib.suppress(*ENGINE_ERRORS):
                self.api.kill(container)  # Podman's forced removal would wait for a clean stop
            with contextlib.suppress(*ENGINE_ERRORS):
                self.api.remove_container(container, force=True, v=True)

        # An engine that no longer answers must not hold up the report. The next run will find the container.
        thread = threading.Thread(target=remove, daemon=True)
        thread.start()
        thread.join(_REMOVAL_SECONDS)

    def remove_leftovers(self) -> int:
        containers = self.api.containers(all=True, filters={"label": RUN_LABEL})
        leftovers = [found["Id"] for found in containers if ownership.is_leftover(found["Labels"][RUN_LABEL])]
        for container in leftovers:
            self._remove(container)
        return len(leftovers)
