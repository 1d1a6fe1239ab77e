"""The cuda image against a Dockerfile with one pip layer: building it, adding a dependency, and a warm run."""

import contextlib
import io
import re
import shutil
import statistics
import uuid

import docker

from benchmarks.timing import CORES, PARALLEL_AND_PRELOADED, TORCHMATRIX, timed, versus, write_project
from torchmatrix._base.locations import bundled
from torchmatrix._options.load import load
from torchmatrix._runtimes.docker import buildkit
from torchmatrix._runtimes.docker.engine import Engine
from torchmatrix._stacks import catalog
from torchmatrix._stacks.sources import Sources

DEPENDENCY = "einops"
DOCKERFILE = """\
FROM {base}
RUN dpkg --status g++ >/dev/null || (apt-get update && apt-get install --yes --no-install-recommends g++)
COPY ca.crt /
ARG PIP_INDEX_URL
RUN if [ -s /ca.crt ]; then export PIP_CERT=/ca.crt; fi; python3 -m venv /opt/venv \\
 && /opt/venv/bin/pip install --no-cache-dir {requirements}
ENV PATH=/opt/venv/bin:$PATH
"""
# Work of a fixed length, so that only what surrounds it differs.
SUITE = f"""\
import time

import pytest
import torch


@pytest.mark.parametrize("number", range({60 * CORES}))
def test_half_a_second(number):
    end = time.monotonic() + 0.5
    while time.monotonic() < end:
        assert torch.ones(100).sum() == 100
"""
WARM_RUNS = 3


@contextlib.contextmanager
def fresh_base(client, image, mark):
    """Give the name of a base image that no cached layer follows. Remove all that was built on it afterwards."""
    name = f"torchmatrix-benchmark:{mark}"
    dockerfile = f"FROM {image}\nLABEL benchmark={mark}\nRUN touch /{mark}\n"
    client.images.build(fileobj=io.BytesIO(dockerfile.encode()), tag=name, rm=True, network_mode="none")
    try:
        yield name
    finally:
        while image_ids := client.api.images(filters={"label": f"benchmark={mark}"}, quiet=True):
            client.api.remove_image(image_ids[0], force=True)
        buildkit.drop_unused_layers(Engine())


class WithHarness:
    """Builds and runs the image through torchmatrix."""

    def __init__(self, folder, project, base):
        self._project = project
        self._env = {
            "TORCHMATRIX_BASE_IMAGE": base,
            "TORCHMATRIX_RUNTIME": "docker",
            "TORCHMATRIX_CACHE_DIR": str(folder),
            **PARALLEL_AND_PRELOADED,
        }

    def build(self):
        return timed(*TORCHMATRIX, "build", "cuda", "--no-check", cwd=self._project, env=self._env)

    def run(self):
        return timed(*TORCHMATRIX, "run", "cuda", "--device", "cpu", cwd=self._project, env=self._env)


class ByHand:
    """Builds the same packages in one pip layer, and runs the tests with a bare `docker run`."""

    def __init__(self, folder, project, base, torch_version, sources):
        self.image = f"{base}-by-hand"
        self._project = project
        self._base = base
        self._index_url = sources.index_url
        lock = (bundled("docker") / "locks" / f"cuda-{torch_version}.txt").read_text()
        self.requirements = re.findall(r"^[\w.-]+==\S+", lock, re.MULTILINE)
        self._context = folder / "context"
        self._context.mkdir()
        (self._context / "ca.crt").touch()
        if sources.ca_bundle:
            shutil.copyfile(sources.ca_bundle, self._context / "ca.crt")

    def build(self, buildkit_client=None):
        """Build with BuildKit if a command for it is given, and else with the classic builder."""
        dockerfile = DOCKERFILE.format(base=self._base, requirements=" ".join(self.requirements))
        (self._context / "Dockerfile").write_text(dockerfile)
        env = {"DOCKER_BUILDKIT": "0"}
        if buildkit_client:
            env["DOCKER_BUILDKIT"] = "1"
        if self._index_url:
            env["PIP_INDEX_URL"] = self._index_url
        options = ("--network", "host", "--build-arg", "PIP_INDEX_URL", "--tag", self.image)
        return timed(buildkit_client or "docker", "build", *options, ".", cwd=self._context, env=env)

    def run(self):
        options = ("--rm", "--network", "none", "--volume", f"{self._project}:/project:ro", "--workdir", "/project")
        pytest = ("pytest", "-q", "-p", "no:cacheprovider", "-n", CORES)
        return timed("docker", "run", *options, self.image, *pytest, cwd=self._project, env={})


def measure(folder, _options):
    client = docker.from_env(timeout=600)
    config = load(folder)
    stack = catalog.get("cuda", config)
    project = write_project(folder, SUITE)
    mark = uuid.uuid4().hex
    with fresh_base(client, stack.base_image, mark) as base:
        harness = WithHarness(folder, project, base)
        by_hand = ByHand(folder, project, base, stack.torch, Sources.from_config(config))

        cold_build = harness.build()
        yield versus("cold build", cold_build.seconds, by_hand.build().seconds, "one pip layer, classic builder")
        yield cold_build.describe_steps()

        (our_image,) = client.images.list("torchmatrix", filters={"label": f"benchmark={mark}"})
        their_image = client.images.get(by_hand.image)
        yield f"size: {our_image.attrs['Size'] / 1e9:.3f} GB, against {their_image.attrs['Size'] / 1e9:.3f} GB"

        yield compare_warm_runs(client, project, harness, by_hand)
        yield compare_adding_a_dependency(project, harness, by_hand)


def compare_warm_runs(client, project, harness, by_hand):
    def seconds_after_an_edit(side):
        (project / "test_it.py").write_text(f"{SUITE}# {uuid.uuid4()}\n")
        return side.run().seconds

    images_before = set(client.api.images(quiet=True))
    our_times = []
    their_times = []
    for _ in range(WARM_RUNS):
        our_times.append(seconds_after_an_edit(harness))
        their_times.append(seconds_after_an_edit(by_hand))
    assert set(client.api.images(quiet=True)) == images_before, "an edit rebuilt the image"
    return versus("warm run", statistics.median(our_times), statistics.median(their_times), "a bare docker run")


def compare_adding_a_dependency(project, harness, by_hand):
    (project / "torchmatrix.toml").write_text(f'deps = ["{DEPENDENCY}"]')
    by_hand.requirements.append(DEPENDENCY)
    buildkit_client = buildkit.find_client(Engine(), "host")
    baseline = "the pip layer again, classic builder"
    if buildkit_client:
        baseline = "the pip layer again, BuildKit"
    return versus("one more dependency", harness.build().seconds, by_hand.build(buildkit_client).seconds, baseline)
