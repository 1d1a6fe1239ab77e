"""Picks the runtime of a stack."""

from torchmatrix._base.errors import BuildError, UsageError
from torchmatrix._options.load import LoadedConfig
from torchmatrix._runtimes.docker.engine import Engine, is_remote
from torchmatrix._runtimes.docker.images import Images
from torchmatrix._runtimes.docker.runtime import DockerRuntime
from torchmatrix._runtimes.interface import Runtime
from torchmatrix._runtimes.local import CurrentRuntime
from torchmatrix._runtimes.slurm import SlurmRuntime
from torchmatrix._runtimes.venv import VenvRuntime
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.sources import Sources


class Runtimes:
    def __init__(self, config: LoadedConfig, sources: Sources, interpreter: str | None = None) -> None:
        self._config, self._sources, self._interpreter = config, sources, interpreter
        self._engines: dict[str, DockerRuntime] = {}
        self.venv = VenvRuntime(sources)
        self.automatic_choice = ""  # what `auto` took, and why

    def docker(self, host: str = "") -> DockerRuntime:
        if host not in self._engines:
            engine, values = Engine(host), self._config.values
            self._engines[host] = DockerRuntime(
                engine, Images(engine, self._sources, values.registry, values.build_network)
            )
        return self._engines[host]

    def choose(self, stack: Stack, host: str = "") -> Runtime:
        name = stack.settings.runtime
        if self._interpreter and name not in ("auto", "current"):
            raise UsageError(f"--interpreter goes with `--runtime current`, and the runtime is {name}.")
        if name == "current" or self._interpreter:
            return CurrentRuntime(self._interpreter)
        if name == "venv":
            return self.venv
        if name == "slurm":
            return SlurmRuntime(stack, self.docker(), self._sources, self._config.values.registry, self._config.folder)
        docker = self.docker(host)
        # Falling back from another machine's engine would test the wrong hardware.
        if name == "docker" or host or stack.image or is_remote(docker.engine.url):
            return docker
        if not self.automatic_choice:
            try:
                self.automatic_choice = f"docker ({docker.engine.description})"
            except BuildError:
                self.automatic_choice = f"venv (no container engine answers at {docker.engine.url})"
        return docker if self.automatic_choice.startswith("docker") else self.venv
