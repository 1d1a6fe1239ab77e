"""The `venv` runtime: one virtual environment for each lock, and a thin one in front of it for a project's needs."""

import os
import platform
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import uv

from torchmatrix._agent.prepare import overlay
from torchmatrix._base.errors import BuildError
from torchmatrix._base.files import cache_folder, digest
from torchmatrix._base.processes import capture, discard, holding
from torchmatrix._base.text import plural
from torchmatrix._runtimes import ownership
from torchmatrix._runtimes.interface import Progress, Recipe
from torchmatrix._runtimes.local import MACHINE_VARIABLES, CurrentRuntime
from torchmatrix._stacks.lockfile import SECTIONS, Lock
from torchmatrix._stacks.locks import ChosenLock
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import SDIST_VARIABLES, WHEELS_ONLY, Target
from torchmatrix._stacks.sources import Sources, advice
from torchmatrix._vendors.model import Wheel

_READY = ".complete"


def this_platform() -> str:
    return f"{sys.platform}-{platform.machine()}"


class VenvRuntime(CurrentRuntime):
    name = "venv"
    _variables = MACHINE_VARIABLES

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._built: list[Path] = []
        self._interpreters: dict[str, str] = {".".join(map(str, sys.version_info[:2])): sys.executable}

    def _wheel(self, stack: Stack) -> Wheel:
        return stack.wheel

    def _interpreter(self, version: str) -> str:
        if version not in self._interpreters:
            try:
                found = self._sources.run_uv(["python", "find", "--no-project", "--system", version], "", discard)
            except BuildError:
                found = ""
            self._interpreters[version] = found.strip().rpartition("\n")[2]
        return self._interpreters[version]

    def target(self, stack: Stack) -> Target:
        if stack.image:
            raise BuildError(f"stack {stack.name} is a ready image, which needs a container engine.")
        fitting = (version for version in (stack.python, *stack.other_pythons) if self._interpreter(version))
        return Target(next(fitting, stack.python), this_platform())

    def build(self, recipe: Recipe, progress: Progress) -> str:
        assert recipe.chosen is not None
        chosen, layer = recipe.chosen, recipe.layer
        if recipe.python != recipe.stack.python:
            progress.note(
                f"Python {recipe.stack.python} is not installed here. The lock also fits {recipe.python}, which ran."
            )
        if layer.apt:
            progress.note(f"A venv cannot install apt packages. This machine must have: {', '.join(layer.apt)}.")

        def make_stack(folder: Path) -> None:
            progress.step(f"installing {plural(len(chosen.lock.pins), 'wheel')} into a new venv")
            python = self._interpreter(recipe.python) or recipe.python  # uv downloads one that is not installed
            self._sources.run_uv(["venv", "--no-project", "--python", python, folder], "making a venv", progress.log)
            strict = ["--require-hashes", "--no-build-isolation", *WHEELS_ONLY]
            self._install(folder, chosen, strict, progress)

        def make_layer(folder: Path) -> None:
            progress.step(f"installing {plural(len(layer.pins), 'package')} for the project")
            overlay.create(folder, str(base / "bin" / "python"))
            self._install(folder, ChosenLock(Lock(layer.pins), "", chosen.index_url), [], progress)
            self._build_sources(folder, layer.source_script, progress)

        name = f"{recipe.stack.vendor.name}-{recipe.stack.torch}-{digest(chosen.lock.digest, recipe.python)}"
        base = self._made_once(name, make_stack, progress)
        needs_layer = layer.pins or layer.source_script
        return str(
            (self._made_once(f"{name}-{layer.digest}", make_layer, progress) if needs_layer else base)
            / "bin"
            / "python"
        )

    def _made_once(self, name: str, make: Callable[[Path], None], progress: Progress) -> Path:
        folder = cache_folder("venvs") / name
        with holding(
            folder.with_name(f"{name}.lock"), lambda: progress.step("waiting for another run to build this venv")
        ):
            # The interpreter is a link, which dangles once its Python is removed.
            if not (folder / _READY).exists() or not (folder / "bin" / "python").exists():
                ownership.remove_tree(folder)
                try:
                    make(folder)
                except BaseException:
                    ownership.remove_tree(folder)
                    raise
                (folder / _READY).touch()
                self._built.append(folder)
        return folder

    def discard_built(self) -> None:
        while self._built:
            ownership.remove_tree(self._built.pop())

    def _install(self, folder: Path, chosen: ChosenLock, options: Sequence[str], progress: Progress) -> None:
        """No bytecode is compiled: Python writes what the tests import, which is a small part of torch."""
        for section in SECTIONS:
            if not (text := chosen.lock.section(section)):
                continue
            arguments: list[str | Path] = [
                "pip",
                "install",
                "--python",
                folder / "bin" / "python",
                "--no-deps",
                *options,
            ]
            env = dict(SDIST_VARIABLES)
            if section == "vendor" and chosen.wheel_file:
                arguments += ["--no-index", "--find-links", chosen.wheel_file.parent]
            elif section == "vendor" and chosen.index_url:
                env["UV_DEFAULT_INDEX"] = chosen.index_url
            with tempfile.NamedTemporaryFile("w", suffix=".txt", encoding="utf-8") as pins:
                pins.write(text)
                pins.flush()
                self._sources.run_uv([*arguments, "-r", pins.name], "installing the wheels", progress.log, env)

    def _build_sources(self, folder: Path, script: str, progress: Progress) -> None:
        if script:
            progress.step("building the stack's git pins")
            path = os.pathsep.join([str(folder / "bin"), os.path.dirname(uv.find_uv_bin()), os.environ["PATH"]])
            # Uncached: uv would reuse a wheel that was compiled against another torch.
            env = {**os.environ, "PATH": path, "VIRTUAL_ENV": str(folder), "UV_NO_CACHE": "1", "UV_NO_CONFIG": "1"}
            status, output = capture(["sh", "-ec", script], progress.log, env)
            if status:
                raise BuildError(f"building from git failed:\n{output[-1500:]}\n{advice(output)}")
