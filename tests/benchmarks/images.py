"""The cuda image against a Dockerfile with one pip layer: building it, adding a dependency, and a warm run."""

import contextlib
import io
import re
import shutil
import uuid

import docker

from benchmarks.timing import CORES, TORCHMATRIX, medians, steps, timed, versus
from torchmatrix._base.files import bundled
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
def fresh_base(client, image):
    """A base that no cached layer follows. All that was built on it is removed afterwards."""
    mark = uuid.uuid4().hex
    dockerfile = f"FROM {image}\nLABEL benchmark={mark}\nRUN touch /{mark}\n"
    client.images.build(
        fileobj=io.BytesIO(dockerfile.encode()),
        tag=(name := f"torchmatrix-benchmark:{mark}"),
        rm=True,
        network_mode="none",
    )
    try:
        yield name
    finally:
        while found := client.api.images(filters={"label": f"benchmark={mark}"}, quiet=True):
            client.api.remove_image(found[0], force=True)
        buildkit.drop_unused_layers(Engine())


def measure(folder, _options):
    client, config = docker.from_env(timeout=600), load(folder)
    sources, stack = Sources.from_config(config), catalog.get("cuda", config)
    lock = (bundled("docker") / "locks" / f"cuda-{stack.torch}.txt").read_text()
    requirements = re.findall(r"^[\w.-]+==\S+", lock, re.MULTILINE)
    (context := folder / "context").mkdir()
    (context / "ca.crt").touch()
    if sources.ca_bundle:
        shutil.copyfile(sources.ca_bundle, context / "ca.crt")
    (project := folder / "project").mkdir()
    (project / "pytest.ini").touch()
    (project / "test_it.py").write_text(SUITE)

    with fresh_base(client, stack.base_image) as base:
        env = {"TORCHMATRIX_BASE_IMAGE": base, "TORCHMATRIX_RUNTIME": "docker", "TORCHMATRIX_CACHE_DIR": str(folder)}
        by_hand = f"{base}-by-hand"

        def build_by_hand(client_command, *more):
            """With BuildKit if a command for it is given, and else with the classic builder."""
            dockerfile = DOCKERFILE.format(base=base, requirements=" ".join([*requirements, *more]))
            (context / "Dockerfile").write_text(dockerfile)
            index = {"PIP_INDEX_URL": sources.index_url} if sources.index_url else {}
            options = ("--network", "host", "--build-arg", "PIP_INDEX_URL", "--tag", by_hand)
            variables = {"DOCKER_BUILDKIT": "1" if client_command else "0", **index}
            return timed(client_command or "docker", "build", *options, ".", cwd=context, env=variables)

        def build(arrivals=None):
            return timed(*TORCHMATRIX, "build", "cuda", "--no-check", cwd=project, env=env, arrivals=arrivals)

        yield versus("cold build", build(arrivals := []), build_by_hand(""), "one pip layer, classic builder")
        yield steps(arrivals)
        label = f"benchmark={base.partition(':')[2]}"
        (ours,) = client.images.list("torchmatrix", filters={"label": label})
        sizes = (f"{image.attrs['Size'] / 1e9:.3f} GB" for image in (ours, client.images.get(by_hand)))
        yield f"size: {', against '.join(sizes)}"

        def run_after_an_edit(*command):
            (project / "test_it.py").write_text(f"{SUITE}# {uuid.uuid4()}\n")
            return timed(*command, cwd=project, env=env)

        harness = (*TORCHMATRIX, "run", "cuda", "--device", "cpu")
        bare = (
            "docker",
            "run",
            "--rm",
            "--network",
            "none",
            "--volume",
            f"{project}:/project:ro",
            "--workdir",
            "/project",
        )
        bare += (by_hand, "pytest", "-q", "-p", "no:cacheprovider", "-n", CORES)
        before = set(client.api.images(quiet=True))
        pairs = [(run_after_an_edit(*harness), run_after_an_edit(*bare)) for _ in range(WARM_RUNS)]
        assert set(client.api.images(quiet=True)) == before, "an edit rebuilt the image"
        yield versus("warm run", *medians(pairs), "a bare docker run")

        (project / "torchmatrix.toml").write_text(f'deps = ["{DEPENDENCY}"]')
        modern = buildkit.find_client(Engine(), "host")
        baseline = f"the pip layer again, {'BuildKit' if modern else 'classic builder'}"
        yield versus("one more dependency", build(), build_by_hand(modern, DEPENDENCY), baseline)
