"""Builds with BuildKit, which stores a large layer sooner than the classic builder. The SDK cannot drive it."""

import os
import re
import shutil
from collections.abc import Mapping
from typing import IO

from torchmatrix._base.processes import Log, capture, discard, stream
from torchmatrix._runtimes.docker.engine import Engine, is_remote

_LAST_CLIENT_WITHOUT_BUILDX = 22
_OWN_STEP = re.compile(r"/opt/torchmatrix/|/split-lock\.sh")


def find_client(engine: Engine, network: str | None) -> str:
    """A `docker` command that can do this build. Over ssh it might prompt, so it is used only on this machine."""
    is_unwanted = os.environ.get("DOCKER_BUILDKIT") == "0" or network not in (None, "default", "host", "none")
    if is_unwanted or is_remote(engine.url) or engine.info["Podman"]:
        return ""
    for client in filter(None, (shutil.which("docker", path=folder) for folder in os.get_exec_path())):
        version = re.match(r"Docker version (\d+)", capture([client, "--version"], discard)[1])
        if version and (
            int(version[1]) <= _LAST_CLIENT_WITHOUT_BUILDX or not capture([client, "buildx", "version"], discard)[0]
        ):
            return client
    return ""


def build(
    client: str,
    engine: Engine,
    archive: IO[bytes],
    log: Log,
    *,
    tag: str,
    network: str | None,
    arguments: Mapping[str, str],
    secret_arguments: Mapping[str, str],
) -> str:
    """Returns an error, if there was one. Secrets travel in variables, since a command shows in process lists."""
    command = [client, "build", "--progress", "plain", "--tag", tag, "--network", network or "default"]
    for argument in (*(f"{name}={value}" for name, value in arguments.items()), *secret_arguments):
        command += ["--build-arg", argument]
    # Any other builder would keep the image to itself.
    env = {name: value for name, value in os.environ.items() if name not in ("BUILDX_BUILDER", "DOCKER_CONTEXT")}
    env |= {**secret_arguments, "DOCKER_HOST": engine.url.replace("http+unix:", "unix:"), "DOCKER_BUILDKIT": "1"}
    status = stream([*command, "-"], log, env, archive)
    return f"`docker build` ended with status {status}" if status else ""


def drop_unused_layers(engine: Engine) -> None:
    """BuildKit's cache holds on to a removed image's layers. Other people's entries are left alone."""
    records = engine.api.df().get("BuildCache") or []
    own = {record["ID"] for record in records if _OWN_STEP.search(record.get("Description", ""))}
    # A COPY does not say whose it is, and would keep the layers below it alive.
    while above := {
        record["ID"]
        for record in records
        if record["ID"] not in own and own.intersection(record.get("Parents") or [record.get("Parent")])
    }:
        own |= above
    if unused := [record["ID"] for record in records if record["ID"] in own and not record.get("Shared")]:
        engine.api.prune_builds(filters={"id": "|".join(unused)}, all=True)
