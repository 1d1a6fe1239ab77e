"""Finds, pulls, builds and pushes images by their content tag."""

import contextlib
import os
from collections.abc import Mapping
from typing import IO

from docker.errors import APIError, NotFound

from torchmatrix._base.errors import BuildError, UsageError
from torchmatrix._base.files import digest
from torchmatrix._base.locations import cache_folder
from torchmatrix._base.processes import acquire_lock
from torchmatrix._protocol import build_output
from torchmatrix._runtimes import staging
from torchmatrix._runtimes.build_failure import build_failure
from torchmatrix._runtimes.docker import buildkit, context
from torchmatrix._runtimes.docker.build_log import BuildLog
from torchmatrix._runtimes.docker.context import REPOSITORY, ImagePlan
from torchmatrix._runtimes.docker.engine import ENGINE_ERRORS, Engine
from torchmatrix._runtimes.interface import Progress, Recipe
from torchmatrix._stacks.sources import Sources, advice

_LINES_SHOWN = 25


class Images:
    def __init__(self, engine: Engine, sources: Sources, registry: str, build_network: str) -> None:
        self._engine = engine
        self._sources = sources
        self._registry = registry
        self._build_network = build_network
        self._built: list[str] = []

    def provide(self, recipe: Recipe, progress: Progress) -> str:
        """Make sure that the engine has the recipe's image, and return its name."""
        plans = context.plans(recipe, self._sources)
        with self._engine.errors("building the image"):
            self._provide_last(plans, recipe, progress)
        return plans[-1].image

    def _provide_last(self, plans: list[ImagePlan], recipe: Recipe, progress: Progress) -> None:
        """Find, pull or build the last plan's image. Only a build needs the images below it."""
        *plans_below, plan = plans
        lock = cache_folder("locks") / f"image-{digest(self._engine.url, plan.tag)}.lock"
        with acquire_lock(lock, lambda: progress.step("waiting for another run to build this image")):
            if self._exists(plan.image) or self._pull(plan.tag, progress):
                return
            if plans_below:
                self._provide_last(plans_below, recipe, progress)
            self._build(plan, recipe, progress)
            self._built.append(plan.image)

    def discard_built(self) -> None:
        while self._built:
            with contextlib.suppress(*ENGINE_ERRORS):  # another run may be using it by now
                self._engine.api.remove_image(self._built.pop())
                buildkit.drop_unused_layers(self._engine)

    def _exists(self, image: str) -> bool:
        try:
            self._engine.api.inspect_image(image)
        except NotFound:
            return False
        return True

    def _pull(self, tag: str, progress: Progress) -> bool:
        """Try to get the image from the registry, and tell whether that worked."""
        if not self._registry:
            return False
        progress.step(f"pulling {self._registry}:{tag}")
        api = self._engine.api
        try:
            error = BuildLog(progress).follow(lambda: api.pull(self._registry, tag, stream=True, decode=True))
        except APIError as refusal:
            error = str(refusal.explanation)
        if error:
            progress.step(f"the registry did not give the image, so it is built here ({error})")
            return False
        return bool(api.tag(f"{self._registry}:{tag}", REPOSITORY, tag))

    def push(self, image: str, progress: Progress) -> str:
        """Push an image, and return its name in the registry."""
        if not self._registry:
            raise UsageError("--push needs a registry. Set `registry`, or TORCHMATRIX_REGISTRY.")
        api = self._engine.api
        tag = image.partition(":")[2]
        progress.step(f"pushing {self._registry}:{tag}")
        with self._engine.errors("pushing the image"):
            api.tag(image, self._registry, tag)
            error = BuildLog(progress).follow(lambda: api.push(self._registry, tag, stream=True, decode=True))
        if error:
            raise BuildError(f"pushing failed: {error}\nCheck `registry`, and `docker login`.")
        return f"{self._registry}:{tag}"

    @property
    def builder(self) -> str:
        """What would build an image now."""
        if self._engine.is_podman:
            return "Podman's builder"
        with self._engine.errors("listing its networks"):
            client = buildkit.find_client(self._engine, self._network())
        if client:
            return f"BuildKit, through {client}"
        return "the classic builder"

    def _network(self) -> str | None:
        """Choose the network of a build. None is the engine's default."""
        if self._build_network:
            return self._build_network
        if self._engine.is_podman:
            return None
        for network in self._engine.api.networks():
            if network["Name"] == "bridge":
                return None
        return "host"  # an engine that was started with no bridge can reach nothing otherwise

    def _build(self, plan: ImagePlan, recipe: Recipe, progress: Progress) -> None:
        progress.step(f"building {plan.image}")
        log = BuildLog(progress, plan.step.describe())
        error = self._build_with_best_builder(plan, recipe, log)
        if not error:
            return
        lines = list(log.lines_of_step)
        if build_output.backend_failed(lines):
            raise build_failure(plan.step, lines)
        output = "\n".join([*lines[-_LINES_SHOWN:], error])
        raise BuildError(f"building the image failed:\n{output}\n{advice(output)}")

    def _build_with_best_builder(self, plan: ImagePlan, recipe: Recipe, log: BuildLog) -> str:
        """Build with BuildKit, or else through the API. Return the error, or an empty string."""
        network = self._network()
        secrets = context.network_arguments(recipe, self._sources, os.environ)
        client = buildkit.find_client(self._engine, network)
        with staging.as_tar(plan.files, owner=0) as archive:
            if client:
                error = buildkit.build(
                    client,
                    self._engine,
                    plan,
                    archive,
                    log,
                    network=network,
                    secrets=secrets,
                    may_be_pushed=bool(self._registry),
                )
                if not error or log.has_started_a_step:
                    return error
                log.add_line(f"{error} before its first step, so the engine's classic builder is tried.")
                archive.seek(0)
            return self._build_through_api(plan, archive, log, network=network, secrets=secrets)

    def _build_through_api(
        self, plan: ImagePlan, archive: IO[bytes], log: BuildLog, *, network: str | None, secrets: Mapping[str, str]
    ) -> str:
        """Build with the classic builder, or Podman's. Return the error, or an empty string."""
        return log.follow(
            lambda: self._engine.api.build(
                tag=plan.image,
                network_mode=network,
                buildargs={**plan.build_args, **secrets},
                fileobj=archive,
                custom_context=True,
                rm=True,
                forcerm=True,
                decode=True,
            )
        )
