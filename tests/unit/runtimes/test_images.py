"""Which builder makes an image, and what it is told. The `docker` commands are stand-ins."""

import os
from unittest import mock

import pytest
from docker.errors import NotFound

from torchmatrix._base.errors import BuildError
from torchmatrix._run.plan import plan_columns
from torchmatrix._runtimes.interface import Recipe

CONTAINERD = [["driver-type", "io.containerd.snapshotter.v1"]]


@pytest.fixture
def build(tmp_path, monkeypatch, workspace_of, write_file, engine_answers):
    """Build with a client of this version, and return its arguments, the SDK's client and the progress."""

    def build(client_version, *, script="", **info):
        client = write_file(
            "bin/docker",
            f"""#!/bin/sh
            [ "$1" = --version ] && echo "Docker version {client_version}, build 5d6db84" && exit
            [ "$1" = buildx ] && exit
            echo "$* attestations-off=$BUILDX_NO_DEFAULT_ATTESTATIONS" > {tmp_path}/arguments
            {script}""",
        )
        client.chmod(0o755)
        (tmp_path / "arguments").write_text("")
        monkeypatch.setattr(os, "get_exec_path", lambda env=None: [str(client.parent)])
        monkeypatch.delenv("DOCKER_BUILDKIT", raising=False)
        write_file("torchmatrix.toml", "stack.ready = { vendor = 'cpu', image = 'ready:1' }")
        api = engine_answers(**info)
        api.inspect_image.side_effect = NotFound("")
        api.pull.return_value = [{"error": "not there"}]
        api.build.return_value = []
        (plan,) = plan_columns(workspace_of("run ready"))
        progress = mock.Mock()
        plan.runtime.build(Recipe(plan.stack, None), progress)
        return (tmp_path / "arguments").read_text(), api, progress

    return build


@pytest.mark.parametrize(
    ("client", "engine", "uses_buildkit"),
    [("20.10.24", "20.10.24+dfsg1", True), ("20.10.24", "26.1.5+dfsg1", False), ("28.0.1", "26.1.5", True)],
)
def test_an_old_client_builds_only_for_an_old_engine(build, client, engine, uses_buildkit):
    arguments, api, _ = build(client, ServerVersion=engine)
    assert (bool(arguments), api.build.called) == (uses_buildkit, not uses_buildkit)


def test_the_classic_builder_takes_over_only_if_buildkit_fails_before_its_first_step(build):
    _, api, _ = build("28.0.1", script="echo 'failed to read downloaded context'; exit 1")
    assert api.build.called
    with pytest.raises(BuildError, match="no such package"):
        build("28.0.1", script="echo '#7 [3/9] RUN sh adopt.sh'; echo 'no such package'; exit 1")


def test_the_containerd_store_compresses_only_what_may_be_pushed(build, monkeypatch):
    assert "compression" not in build("28.0.1")[0]
    arguments, _, _ = build("28.0.1", DriverStatus=CONTAINERD)
    assert "compression=uncompressed" in arguments
    assert "attestations-off=1" in arguments
    monkeypatch.setenv("TORCHMATRIX_REGISTRY", "registry.example.org/team")
    assert "compression" not in build("28.0.1", DriverStatus=CONTAINERD)[0]


def test_storing_and_unpacking_are_shown_once_each(build):
    lines = ["#9 exporting layers", "#9 exporting layers 3.1s done", "#9 unpacking to docker.io/library/a:1"]
    _, _, progress = build("28.0.1", script="; ".join(f"echo '{line}'" for line in lines))
    steps = [call.args[0] for call in progress.step.call_args_list]
    assert steps[-2:] == ["storing the image's layers", "unpacking the image"]
    assert len(steps) == 3
