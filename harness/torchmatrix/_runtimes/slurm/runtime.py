"""Converts a stack's image for Apptainer, and runs its jobs as one Slurm job array."""

import platform
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torchmatrix._base.errors import BuildError, UsageError, writing_to
from torchmatrix._base.locations import cache_folder
from torchmatrix._base.processes import acquire_lock, capture, interruptible
from torchmatrix._protocol.job import Job
from torchmatrix._runtimes import ownership, package_access, staging
from torchmatrix._runtimes.docker import context
from torchmatrix._runtimes.docker.runtime import DockerRuntime
from torchmatrix._runtimes.image_layout import in_image
from torchmatrix._runtimes.interface import Devices, Launch, Progress, Recipe, Task
from torchmatrix._runtimes.slurm import batch, commands
from torchmatrix._runtimes.slurm.monitor import ArrayMonitor
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import Target
from torchmatrix._stacks.sources import Sources


class SlurmRuntime:
    name = "slurm"

    def __init__(self, stack: Stack, docker: DockerRuntime, sources: Sources, registry: str, folder: Path) -> None:
        self.machine_name = f"slurm {id(self)}"  # the cluster decides who takes turns
        self._docker = docker
        self._sources = sources
        self._registry = registry
        self._built: list[Path] = []
        self._ready_sif: Path | None = None
        if stack.settings.slurm.sif:
            self._ready_sif = folder / Path(stack.settings.slurm.sif).expanduser()

    def check(self) -> None:
        _require_sbatch()
        # A ready image needs Apptainer only on the compute nodes.
        if self._ready_sif is None and not shutil.which("apptainer"):
            raise BuildError("`apptainer` is not on PATH. Load its module, or set `slurm.sif` to a ready image.")

    def devices(self, stack: Stack) -> Devices:
        """Return what holds on any cluster, since the nodes are not chosen yet. The agent checks them."""
        return Devices(stack.vendor.cluster_hardware)

    def target(self, stack: Stack) -> Target:
        """Take the compute nodes to have the login node's kind of processor."""
        _require_sbatch()
        return Target(stack.python, f"linux-{platform.machine()}")

    def build(self, recipe: Recipe, progress: Progress) -> str:
        if self._ready_sif:
            if not self._ready_sif.exists():
                raise BuildError(f"`slurm.sif` is {self._ready_sif}, which does not exist.")
            return str(self._ready_sif.resolve())

        tag = context.plans(recipe, self._sources)[-1].tag
        sif = cache_folder("slurm") / f"{tag}.sif"
        lock = sif.with_suffix(".lock")
        with acquire_lock(lock, lambda: progress.step("waiting for another run to convert this image")):
            if not sif.exists():
                self._convert(recipe, tag, sif, progress)
                self._built.append(sif)
        return str(sif)

    def _convert(self, recipe: Recipe, tag: str, sif: Path, progress: Progress) -> None:
        with tempfile.TemporaryDirectory(dir=sif.parent) as scratch:
            source = self._image_source(recipe, tag, Path(scratch), progress)
            draft = Path(scratch, "image.sif")
            progress.step("converting the image for Apptainer")
            status, output = capture(["apptainer", "build", draft, source], progress.log)
            if status:
                raise BuildError(
                    f"Apptainer could not convert {source}:\n{output[-1000:]}\n"
                    "Run `torchmatrix build --push` on a machine with an engine and this kind of processor, with the "
                    "same `build-args`, or set `slurm.sif`."
                )
            draft.rename(sif)

    def _image_source(self, recipe: Recipe, tag: str, scratch: Path, progress: Progress) -> str:
        """Return where Apptainer finds the image: in an archive from the engine, or else in the registry."""
        engine = self._docker.engine
        try:
            engine.check()
        except BuildError:
            if self._registry:
                return f"docker://{self._registry}:{tag}"
            raise BuildError("this login node has no container engine. Set `registry` or `slurm.sif`.") from None

        image = self._docker.build(recipe, progress)
        archive = scratch / "image.tar"
        with writing_to(archive), engine.errors("saving the image"), archive.open("wb") as file:
            file.writelines(interruptible(lambda: engine.api.get_image(image)))
        return f"docker-archive:{archive}"

    def discard_built(self) -> None:
        self._docker.discard_built()
        while self._built:
            self._built.pop().unlink(missing_ok=True)

    def run(self, launch: Launch, tasks: Sequence[Task], progress: Progress) -> None:
        commands.cancel_leftovers()
        # The cache folder is in the home folder, which the compute nodes share.
        with ownership.job_folder(cache_folder("slurm")) as folder:
            job_id = _submit(launch, tasks, folder)
            try:
                ArrayMonitor(job_id, folder, tasks, progress).follow()
            except BaseException:
                commands.cancel(job_id)
                raise

    def shell(self, launch: Launch, job: Job) -> int:
        raise UsageError(f"the slurm runtime has no shell. Use `srun --pty apptainer shell {launch.environment}`.")


def _require_sbatch() -> None:
    if not shutil.which("sbatch"):
        raise BuildError("`sbatch` is not on PATH. Run this on a Slurm login node.")


def _submit(launch: Launch, tasks: Sequence[Task], folder: Path) -> str:
    """Write a numbered folder for each task, submit them as an array, and return its id."""
    offline = launch.stack.settings.network is False
    certificates = package_access.certificates(launch.sources)
    for number, task in enumerate(tasks, 1):
        job = replace(in_image(task.job), offline=offline)
        staging.write_folder(folder / str(number), staging.job_files(job, launch.project, certificates))

    script = folder / "job.sh"
    with writing_to(script):
        script.write_text(batch.script(launch, folder), encoding="utf-8")
    secrets = package_access.job_secrets(launch, tasks[0].job)
    variables = {f"APPTAINERENV_{name}": value for name, value in secrets.items()}
    return commands.submit(script, batch.sbatch_options(launch.stack, folder, len(tasks)), variables)
