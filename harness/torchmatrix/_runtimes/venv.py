"""The `venv` runtime: one virtual environment for each lock, and a thin one in front of it for a project's needs."""

import os
import platform
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import uv

from torchmatrix._base.errors import BuildError, writing_to
from torchmatrix._base.files import digest
from torchmatrix._base.locations import cache_folder
from torchmatrix._base.processes import acquire_lock, capture, discard
from torchmatrix._base.text import plural
from torchmatrix._runtimes import ownership
from torchmatrix._runtimes.agent_files import OVERLAY_SCRIPT
from torchmatrix._runtimes.interface import Progress, Recipe
from torchmatrix._runtimes.local import MACHINE_VARIABLES, CurrentRuntime
from torchmatrix._stacks.lockfile import SECTIONS, Lock
from torchmatrix._stacks.locks import ChosenLock
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import SDIST_VARIABLES, WHEELS_ONLY, Target
from torchmatrix._stacks.sources import Sources, advice
from torchmatrix._vendors.model import Wheel

_COMPLETE_MARKER = ".complete"


class VenvRuntime(CurrentRuntime):
    name = "venv"
    _inherited_variables = MACHINE_VARIABLES

    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._built: list[Path] = []
        own_version = f"{sys.version_info.major}.{sys.version_info.minor}"
        self._interpreters = {own_version: sys.executable}

    def _wheel(self, stack: Stack) -> Wheel:
        return stack.wheel

    def target(self, stack: Stack) -> Target:
        """Choose the first Python of the stack that is installed. If none is, uv downloads the stack's own."""
        if stack.image:
            raise BuildError(f"stack {stack.name} is a ready image, which needs a container engine.")
        this_platform = f"{sys.platform}-{platform.machine()}"
        for version in (stack.python, *stack.other_pythons):
            if self._find_interpreter(version):
                return Target(version, this_platform)
        return Target(stack.python, this_platform)

    def _find_interpreter(self, version: str) -> str:
        """Return the path of this Python version, or an empty string if it is not installed."""
        if version not in self._interpreters:
            try:
                output = self._sources.run_uv(["python", "find", "--no-project", "--system", version], "", discard)
            except BuildError:
                output = ""
            self._interpreters[version] = output.strip().rpartition("\n")[2]
        return self._interpreters[version]

    def build(self, recipe: Recipe, progress: Progress) -> str:
        stack, chosen, layer = recipe.stack, recipe.chosen, recipe.layer
        assert chosen is not None
        if recipe.python != stack.python:
            progress.note(
                f"Python {stack.python} is not installed here. The lock also fits {recipe.python}, which ran."
            )
        if layer.apt:
            progress.note(f"A venv cannot install apt packages. This machine must have: {', '.join(layer.apt)}.")

        name = f"{stack.vendor.name}-{stack.torch}-{digest(chosen.lock.digest, recipe.python)}"
        stack_venv = cache_folder("venvs") / name
        self._make_once(stack_venv, lambda: self._make_stack(stack_venv, recipe.python, chosen, progress), progress)
        if not layer.pins and not layer.source_script:
            return str(_python_of(stack_venv))

        def make_layer() -> None:
            progress.step(f"installing {plural(len(layer.pins), 'package')} for the project")
            _make_overlay(layer_venv, stack_venv, progress)
            self._install(layer_venv, ChosenLock(Lock(layer.pins), "", chosen.index_url), [], progress)
            if layer.source_script:
                _build_git_pins(layer_venv, layer.source_script, progress)

        layer_venv = cache_folder("venvs") / f"{name}-{layer.digest}"
        self._make_once(layer_venv, make_layer, progress)
        return str(_python_of(layer_venv))

    def _make_once(self, venv: Path, make: Callable[[], None], progress: Progress) -> None:
        """Call `make`, unless the venv is complete already. Leave nothing of it if that fails."""
        lock = venv.with_name(f"{venv.name}.lock")
        with acquire_lock(lock, lambda: progress.step("waiting for another run to build this venv")):
            # The interpreter is a link, which dangles once its Python is removed.
            if (venv / _COMPLETE_MARKER).exists() and _python_of(venv).exists():
                return
            ownership.remove_tree(venv)
            try:
                make()
            except BaseException:
                ownership.remove_tree(venv)
                raise
            (venv / _COMPLETE_MARKER).touch()
            self._built.append(venv)

    def _make_stack(self, venv: Path, version: str, chosen: ChosenLock, progress: Progress) -> None:
        progress.step(f"installing {plural(len(chosen.lock.pins), 'wheel')} into a new venv")
        python = self._find_interpreter(version) or version  # uv downloads one that is not installed
        self._sources.run_uv(["venv", "--no-project", "--python", python, venv], "making a venv", progress.log)
        self._install(venv, chosen, ["--require-hashes", "--no-build-isolation", *WHEELS_ONLY], progress)

    def _install(self, venv: Path, chosen: ChosenLock, options: Sequence[str], progress: Progress) -> None:
        """Install a lock, section by section. No bytecode is compiled, since tests import a small part of torch."""
        for section in SECTIONS:
            pins = chosen.lock.section(section)
            if not pins:
                continue
            arguments = ["pip", "install", "--python", str(_python_of(venv)), "--no-deps", *options]
            env = dict(SDIST_VARIABLES)
            if section == "vendor" and chosen.wheel_file:
                arguments += ["--no-index", "--find-links", str(chosen.wheel_file.parent)]
            elif section == "vendor" and chosen.index_url:
                env["UV_DEFAULT_INDEX"] = chosen.index_url
            with tempfile.TemporaryDirectory(prefix="torchmatrix-") as scratch:
                pins_file = Path(scratch, "pins.txt")
                with writing_to(pins_file):
                    pins_file.write_text(pins, encoding="utf-8")
                self._sources.run_uv([*arguments, "-r", pins_file], "installing the wheels", progress.log, env)

    def discard_built(self) -> None:
        while self._built:
            ownership.remove_tree(self._built.pop())


def _python_of(venv: Path) -> Path:
    return venv / "bin" / "python"


def _make_overlay(venv: Path, stack_venv: Path, progress: Progress) -> None:
    """Make an empty venv that also sees the packages of the stack's."""
    status, output = capture([sys.executable, "-I", OVERLAY_SCRIPT, venv, _python_of(stack_venv)], progress.log)
    if status:
        raise BuildError(f"making the project's venv failed:\n{output[-1500:]}\n{advice(output)}")


def _build_git_pins(venv: Path, script: str, progress: Progress) -> None:
    progress.step("building the stack's git pins")
    folders = [str(venv / "bin"), os.path.dirname(uv.find_uv_bin()), os.environ["PATH"]]
    env = {
        **os.environ,
        "PATH": os.pathsep.join(folders),
        "VIRTUAL_ENV": str(venv),
        "UV_NO_CACHE": "1",  # uv would reuse a wheel that was compiled against another torch
        "UV_NO_CONFIG": "1",
    }
    status, output = capture(["sh", "-ec", script], progress.log, env)
    if status:
        raise BuildError(f"building from git failed:\n{output[-1500:]}\n{advice(output)}")
