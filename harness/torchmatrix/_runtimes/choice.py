"""Picks the runtime of a stack. The Docker SDK is slow to import, so that waits until an engine is wanted."""

from typing import TYPE_CHECKING

from torchmatrix._base.errors import BuildError, UsageError
from torchmatrix._options.load import LoadedConfig
from torchmatrix._runtimes.docker.address import is_remote
from torchmatrix._runtimes.interface import Runtime
from torchmatrix._runtimes.local import CurrentRuntime
from torchmatrix._runtimes.venv import VenvRuntime
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.sources import Sources

if TYPE_CHECKING:
    from torchmatrix._runtimes.docker.runtime import DockerRuntime


class Runtimes:
    def __init__(self, config: LoadedConfig, sources: Sources, interpreter: str | None = None) -> None:
        self._config = config
        self._sources = sources
        self._interpreter = interpreter
        self._docker_by_host: dict[str, DockerRuntime] = {}
        self._automatic_runtime: Runtime | None = None
        self.venv = VenvRuntime(sources)
        self.automatic_choice = ""  # what `auto` took, and why

    def choose(self, stack: Stack, host: str = "") -> Runtime:
        name = stack.settings.runtime
        if self._interpreter and name not in ("auto", "current"):
            raise UsageError(f"--interpreter goes with `--runtime current`, and the runtime is {name}.")
        if name == "current" or self._interpreter:
            return CurrentRuntime(self._interpreter)
        if name == "venv":
            return self.venv
        if name == "slurm":
            return self._slurm(stack)

        docker = self.docker(host)
        # Falling back from another machine's engine would test the wrong hardware.
        if name == "docker" or host or stack.image or is_remote(docker.engine.url):
            return docker
        if self._automatic_runtime is None:
            self._automatic_runtime = self._docker_or_venv(docker)
        return self._automatic_runtime

    def docker(self, host: str = "") -> "DockerRuntime":
        """Return the runtime of the engine at `host`, or of the default engine."""
        from torchmatrix._runtimes.docker.engine import Engine
        from torchmatrix._runtimes.docker.images import Images
        from torchmatrix._runtimes.docker.runtime import DockerRuntime

        if host not in self._docker_by_host:
            values = self._config.values
            engine = Engine(host)
            images = Images(engine, self._sources, values.registry, values.build_network)
            self._docker_by_host[host] = DockerRuntime(engine, images)
        return self._docker_by_host[host]

    def _slurm(self, stack: Stack) -> Runtime:
        from torchmatrix._runtimes.slurm.runtime import SlurmRuntime

        return SlurmRuntime(stack, self.docker(), self._sources, self._config.values.registry, self._config.folder)

    def _docker_or_venv(self, docker: "DockerRuntime") -> Runtime:
        try:
            docker.check()
        except BuildError:
            self.automatic_choice = f"venv (no container engine answers at {docker.engine.url})"
            return self.venv
        self.automatic_choice = f"docker ({docker.engine.description})"
        return docker
