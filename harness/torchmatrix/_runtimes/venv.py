"""The `venv` runtime: one virtual environment for each lock, and a thin one in front of it for a project's needs."""

import functools
import os
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import uv

from torchmatrix._base.errors import BuildError, writing_to
from torchmatrix._base.files import digest
from torchmatrix._base.locations import cache_folder
from torchmatrix._base.processes import Log, acquire_lock, capture, discard
from torchmatrix._base.text import plural
from torchmatrix._project.layer import Layer
from torchmatrix._project.source_builds import SOURCE_SECTION
from torchmatrix._protocol import build_output, stack_builds
from torchmatrix._runtimes import glibc, ownership
from torchmatrix._runtimes.agent_files import OVERLAY_SCRIPT
from torchmatrix._runtimes.build_failure import build_failure
from torchmatrix._runtimes.interface import Progress, Recipe
from torchmatrix._runtimes.local import MACHINE_VARIABLES, CurrentRuntime
from torchmatrix._stacks.lockfile import SECTIONS
from torchmatrix._stacks.locks import ChosenLock
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import SDIST_VARIABLES, WHEELS_ONLY, Target
from torchmatrix._stacks.sources import Sources, advice
from torchmatrix._vendors.model import Machine, Wheel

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

    def _check_glibc(self, stack: Stack, machine: Machine) -> None:
        glibc.check_machine(stack, machine)

    def target(self, stack: Stack) -> Target:
        """Choose the first Python of the stack that is installed. If none is, uv downloads the stack's own."""
        if stack.image:
            raise BuildError(f"stack {stack.name} is a ready image, which needs a container engine.")
        for version in (stack.python, *stack.other_pythons):
            if self._find_interpreter(version):
                return Target.of_this_machine(version)
        return Target.of_this_machine(stack.python)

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
        venv = stack_venv
        key = ""
        for step in layer.steps():
            if step.pins or step.source_script:
                key = _key_of(step, key)
                venv_below = venv
                venv = cache_folder("venvs") / f"{name}-{key}"
                make = functools.partial(self._make_layer, venv, venv_below, step, chosen, progress)
                self._make_once(venv, make, progress)
        return str(_python_of(venv))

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
        # No bytecode is compiled, since tests import a small part of torch.
        for section in SECTIONS:
            options = ["--require-hashes", "--no-build-isolation", *WHEELS_ONLY]
            env = {}
            if section == "vendor" and chosen.wheel_file:
                options += ["--no-index", "--find-links", str(chosen.wheel_file.parent)]
            elif section == "vendor" and chosen.index_url:
                env["UV_DEFAULT_INDEX"] = chosen.index_url
            self._install(venv, chosen.lock.section(section), options, env, progress.log)

    def _make_layer(self, venv: Path, venv_below: Path, step: Layer, chosen: ChosenLock, progress: Progress) -> None:
        progress.step(step.describe())
        _make_overlay(venv, venv_below, progress)
        output = []

        def keep_and_log(line: str) -> None:
            output.append(build_output.plain(line))
            progress.log(output[-1])

        try:
            self._install_against_stack(venv, step, chosen, keep_and_log)
        except BuildError:
            if build_output.backend_failed(output):
                raise build_failure(step, output) from None
            raise
        if step.source_script:
            _build_git_pins(venv, step.source_script, progress)

    def _install_against_stack(self, venv: Path, step: Layer, chosen: ChosenLock, log: Log) -> None:
        with tempfile.TemporaryDirectory(prefix="torchmatrix-") as scratch:
            with writing_to(Path(scratch)):
                stack_builds.write(Path(scratch), step.fixed_versions)
            for section in (SOURCE_SECTION, "vendor", "tools"):
                pins = step.requirements_file(section)
                env = stack_builds.variables(Path(scratch), str(_python_of(venv)))
                if section == "vendor" and chosen.index_url:
                    env["UV_DEFAULT_INDEX"] = chosen.index_url
                if pins and (section == SOURCE_SECTION or not self._are_all_wheels(venv, pins, env)):
                    # uv keeps built wheels, and the object files beside their source, whichever torch they are for.
                    env["UV_CACHE_DIR"] = str(cache_folder("wheels", f"built-{chosen.lock.digest}"))
                self._install(venv, pins, [], env, log)

    def _are_all_wheels(self, venv: Path, pins: str, env: Mapping[str, str]) -> bool:
        try:
            self._install(venv, pins, ["--dry-run", "--only-binary", ":all:"], env, discard)
        except BuildError:
            return False
        return True

    def _install(self, venv: Path, pins: str, options: Sequence[str], env: Mapping[str, str], log: Log) -> None:
        """Install exactly what the text of a requirements file pins."""
        if not pins:
            return
        with tempfile.TemporaryDirectory(prefix="torchmatrix-") as scratch:
            pins_file = Path(scratch, "pins.txt")
            with writing_to(pins_file):
                pins_file.write_text(pins, encoding="utf-8")
            arguments = ["pip", "install", "--python", str(_python_of(venv)), "--no-deps", *options]
            self._sources.run_uv(
                [*arguments, "-r", pins_file], "installing the wheels", log, {**SDIST_VARIABLES, **env}
            )

    def discard_built(self) -> None:
        while self._built:
            ownership.remove_tree(self._built.pop())


def _key_of(step: Layer, key_below: str) -> str:
    if key_below:
        return digest(key_below, step.digest)
    return step.digest


def _python_of(venv: Path) -> Path:
    return venv / "bin" / "python"


def _make_overlay(venv: Path, venv_below: Path, progress: Progress) -> None:
    """Make an empty venv that also sees the packages of the one below."""
    status, output = capture([_python_of(venv_below), "-I", OVERLAY_SCRIPT, venv], progress.log)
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
        **stack_builds.SHOW_BUILD_OUTPUT,
    }
    status, output = capture(["sh", "-ec", script], lambda line: progress.log(build_output.plain(line)), env)
    if status:
        raise BuildError(f"building from git failed:\n{output[-1500:]}\n{advice(output)}")
