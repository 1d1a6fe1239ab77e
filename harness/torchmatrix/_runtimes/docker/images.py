"""Finds, pulls, builds and pushes images by their content tag."""

import contextlib
import os
import re
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from docker.errors import APIError, NotFound

from torchmatrix._base.errors import BuildError, UsageError
from torchmatrix._base.files import cache_folder, digest
from torchmatrix._base.processes import holding, interruptible
from torchmatrix._base.text import without_credentials
from torchmatrix._protocol.text import printable
from torchmatrix._runtimes import staging
from torchmatrix._runtimes.docker import buildkit, context
from torchmatrix._runtimes.docker.context import REPOSITORY, ImagePlan
from torchmatrix._runtimes.docker.engine import ENGINE_ERRORS, Engine
from torchmatrix._runtimes.interface import Progress, Recipe
from torchmatrix._stacks.sources import Sources, advice

_STEPS = {
    "toolchain.sh": "installing the compiler",
    "/system/": "installing the vendor's libraries",
    "lock/libraries.txt": "installing torch's libraries",
    "lock/torch.txt": "installing torch's wheels",
    "lock/vendor.txt": "installing the vendor's wheels",
    "lock/tools.txt": "installing the other wheels",
    "adopt.sh": "installing apt packages",
    "sources.sh": "building git pins",
    "layer/tools.txt": "installing the project's dependencies",
}


# As the classic builder, Podman and BuildKit announce it.
_RUN_STEP = re.compile(r"(?:(?:\[2/2\] )?step |#\d+ \[(?:\S+ )? *)(\d+/\d+)(?: ?:|\]) RUN (.*)", re.IGNORECASE)
_LINES_SHOWN = 25


class _BuildLog:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._steps: set[str] = set()  # BuildKit names a step again after each line from another one
        self.recent: deque[str] = deque(maxlen=_LINES_SHOWN)

    def __call__(self, text: str) -> None:
        line = without_credentials(printable(text))
        if (step := _RUN_STEP.match(line)) and step[1] not in self._steps:
            self._steps.add(step[1])
            self.recent.clear()
            if name := next((name for sign, name in _STEPS.items() if sign in step[2]), ""):
                self._progress.step(f"image step {step[1]}: {name}")
        if line.strip():
            self.recent.append(line)
            self._progress.log(line)


class Images:
    def __init__(self, engine: Engine, sources: Sources, registry: str, build_network: str) -> None:
        self._engine, self._sources, self._registry, self._build_network = engine, sources, registry, build_network
        self._built: list[str] = []

    def provide(self, recipe: Recipe, progress: Progress) -> str:
        plans = context.plans(recipe, self._sources)
        with self._engine.errors("building the image"):
            self._provide(plans, recipe, progress)
        return f"{REPOSITORY}:{plans[-1].tag}"

    def _provide(self, plans: list[ImagePlan], recipe: Recipe, progress: Progress) -> None:
        *below, plan = plans
        lock = cache_folder("locks") / f"image-{digest(self._engine.url, plan.tag)}.lock"
        with holding(lock, lambda: progress.step("waiting for another run to build this image")):
            if not self._exists(plan.tag) and not self._pull(plan.tag, progress):
                if below:
                    self._provide(below, recipe, progress)
                self._build(plan, recipe, progress)
                self._built.append(f"{REPOSITORY}:{plan.tag}")

    def discard_built(self) -> None:
        while self._built:
            with contextlib.suppress(*ENGINE_ERRORS):  # another run may be using it by now
                self._engine.api.remove_image(self._built.pop())
                buildkit.drop_unused_layers(self._engine)

    def _exists(self, tag: str) -> bool:
        try:
            self._engine.api.inspect_image(f"{REPOSITORY}:{tag}")
        except NotFound:
            return False
        return True

    def _follow(self, request: Callable[[], Iterable[dict[str, Any]]], log: _BuildLog) -> str:
        """Returns the engine's error, if it reports one."""
        error = pending = ""
        for message in interruptible(request):
            if error := message.get("error", ""):
                break
            # A message may end inside a line, and so inside a password.
            whole, _, pending = (pending + message.get("stream", "")).rpartition("\n")
            for line in whole.splitlines():
                log(line)
        log(pending)
        return without_credentials(error)

    def _pull(self, tag: str, progress: Progress) -> bool:
        if not self._registry:
            return False
        progress.step(f"pulling {self._registry}:{tag}")
        api = self._engine.api
        try:
            error = self._follow(lambda: api.pull(self._registry, tag, stream=True, decode=True), _BuildLog(progress))
        except APIError as refusal:
            error = str(refusal.explanation)
        if error:
            progress.step(f"the registry did not give the image, so it is built here ({error})")
        return not error and bool(api.tag(f"{self._registry}:{tag}", REPOSITORY, tag))

    def push(self, image: str, progress: Progress) -> str:
        if not self._registry:
            raise UsageError("--push needs a registry. Set `registry`, or TORCHMATRIX_REGISTRY.")
        api, tag = self._engine.api, image.partition(":")[2]
        progress.step(f"pushing {self._registry}:{tag}")
        with self._engine.errors("pushing the image"):
            api.tag(image, self._registry, tag)
            log = _BuildLog(progress)
            if error := self._follow(lambda: api.push(self._registry, tag, stream=True, decode=True), log):
                raise BuildError(f"pushing failed: {error}\nCheck `registry`, and `docker login`.")
        return f"{self._registry}:{tag}"

    def _network(self) -> str | None:
        if self._build_network or self._engine.info["Podman"]:
            return self._build_network or None
        # An engine that was started with no bridge can reach nothing otherwise.
        return None if any(found["Name"] == "bridge" for found in self._engine.api.networks()) else "host"

    def _build(self, plan: ImagePlan, recipe: Recipe, progress: Progress) -> None:
        progress.step(f"building {REPOSITORY}:{plan.tag}")
        tag, network, log = f"{REPOSITORY}:{plan.tag}", self._network(), _BuildLog(progress)
        secrets = context.network_arguments(recipe, self._sources, os.environ)
        with staging.as_tar(plan.files, owner=0) as archive:
            if client := buildkit.find_client(self._engine, network):
                error = buildkit.build(
                    client,
                    self._engine,
                    archive,
                    log,
                    tag=tag,
                    network=network,
                    arguments=plan.build_args,
                    secret_arguments=secrets,
                )
            else:
                options = {"tag": tag, "network_mode": network, "buildargs": {**plan.build_args, **secrets}}
                fixed = {"fileobj": archive, "custom_context": True, "rm": True, "forcerm": True, "decode": True}
                error = self._follow(lambda: self._engine.api.build(**options, **fixed), log)
        if error:
            output = "\n".join([*log.recent, error])
            raise BuildError(f"building the image failed:\n{output}\n{advice(output)}")
