"""Builds with BuildKit, which stores a large layer sooner than the classic builder. The SDK cannot drive it."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from typing import IO, Any

from torchmatrix._base.processes import capture, discard, stream
from torchmatrix._runtimes.docker.address import is_remote
from torchmatrix._runtimes.docker.build_log import BuildLog
from torchmatrix._runtimes.docker.context import ImagePlan
from torchmatrix._runtimes.docker.engine import Engine

_LAST_RELEASE_WITHOUT_BUILDX = 22
_SUPPORTED_NETWORKS = (None, "default", "host", "none")
_OWN_STEP = re.compile(r"/opt/torchmatrix/|/split-lock\.sh")


def find_client(engine: Engine, network: str | None) -> str:
    """Return a `docker` command that can do this build with BuildKit, or an empty string."""
    if os.environ.get("DOCKER_BUILDKIT") == "0" or network not in _SUPPORTED_NETWORKS:
        return ""
    if is_remote(engine.url) or engine.is_podman:  # over ssh, the command might prompt
        return ""
    for folder in os.get_exec_path():
        client = shutil.which("docker", path=folder)
        if client and _has_buildkit(client, engine):
            return client
    return ""


def _has_buildkit(client: str, engine: Engine) -> bool:
    version = re.match(r"Docker version (\d+)", capture([client, "--version"], discard).output)
    if version is None:
        return False
    if int(version[1]) <= _LAST_RELEASE_WITHOUT_BUILDX:
        return engine.release.major <= _LAST_RELEASE_WITHOUT_BUILDX  # a newer engine cannot read what it sends
    return capture([client, "buildx", "version"], discard).status == 0


def build(
    client: str,
    engine: Engine,
    plan: ImagePlan,
    archive: IO[bytes],
    log: BuildLog,
    *,
    network: str | None,
    secrets: Mapping[str, str],
    may_be_pushed: bool,
) -> str:
    """Build the image from an archive of its files. Return the error, or an empty string."""
    command = [client, "build", "--progress", "plain", "--tag", plan.image, "--network", network or "default"]
    if engine.has_containerd_store and not may_be_pushed:
        # That store would compress gigabytes, and then unpack them again. A push sends the layers as they are stored.
        command += ["--output", "type=image,compression=uncompressed"]
    for name, value in plan.build_args.items():
        command += ["--build-arg", f"{name}={value}"]
    # Secrets travel in variables, since a command shows in process lists.
    for name in secrets:
        command += ["--build-arg", name]

    env = {**os.environ, **secrets, "DOCKER_HOST": engine.url.replace("http+unix:", "unix:"), "DOCKER_BUILDKIT": "1"}
    env["BUILDX_NO_DEFAULT_ATTESTATIONS"] = (
        "1"  # they record the build's arguments, and change the image's id each time
    )
    # Any other builder would keep the image to itself.
    env.pop("BUILDX_BUILDER", None)
    env.pop("DOCKER_CONTEXT", None)

    status = stream([*command, "-"], log.add_line, env, archive)
    if status:
        return f"`docker build` ended with status {status}"
    return ""


def drop_unused_layers(engine: Engine) -> None:
    """Free the layers of our removed images, which BuildKit's cache holds on to. Leave other people's entries."""
    records = engine.api.df().get("BuildCache") or []
    own_ids = _own_record_ids(records)
    unused_ids = []
    for record in records:
        if record["ID"] in own_ids and not record.get("Shared"):
            unused_ids.append(record["ID"])
    if unused_ids:
        engine.api.prune_builds(filters={"id": "|".join(unused_ids)}, all=True)


def _own_record_ids(records: Sequence[Mapping[str, Any]]) -> set[str]:
    """Find our steps and all that stands on them: a COPY does not say whose it is, and keeps its parents alive."""
    own_ids = set()
    pending = [record["ID"] for record in records if _OWN_STEP.search(record.get("Description", ""))]
    while pending:
        record_id = pending.pop()
        own_ids.add(record_id)
        for record in records:
            parents = record.get("Parents") or [record.get("Parent")]
            if record_id in parents and record["ID"] not in own_ids:
                pending.append(record["ID"])
    return own_ids
