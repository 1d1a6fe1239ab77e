"""The `slurm` runtime: each stack is a job array whose tasks run the stack's image through Apptainer."""

import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from torchmatrix._base.errors import BuildError, UsageError
from torchmatrix._base.files import cache_folder
from torchmatrix._base.processes import capture, holding, interruptible, pause, stream
from torchmatrix._protocol.job import Job
from torchmatrix._protocol.journal import Tail
from torchmatrix._runtimes import ownership, staging
from torchmatrix._runtimes.docker import context
from torchmatrix._runtimes.docker.runtime import AGENT_COMMAND, DockerRuntime, in_image
from torchmatrix._runtimes.interface import Devices, Launch, Progress, Recipe, Task
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import Target
from torchmatrix._stacks.sources import Sources

_POLL_SECONDS = 2.0
_QUERY_FAILURES_TOLERATED = 30
# A network file system may show a file's old size for this long.
_LATE_OUTPUT_SECONDS = 60.0
_LAST_EVENT = b'{"event": "done"'
_ENDINGS = {
    "COMPLETED": "",
    "TIMEOUT": "Slurm ended the job at its time limit. Raise `slurm.time`, or use more `slurm.shards`.",
    "PREEMPTED": "Slurm preempted the job. Run it again, or pick another `slurm.partition`.",
    "CANCELLED": "the Slurm job was cancelled.",
    "OUT_OF_MEMORY": "the Slurm job ran out of memory. Ask for more in `slurm.sbatch-args`, or use fewer `workers`.",
    **{
        state: f"the Slurm job ended as {state}. See run.log."
        for state in ("FAILED", "NODE_FAIL", "BOOT_FAIL", "DEADLINE")
    },
}


class SlurmRuntime:
    name = "slurm"

    def __init__(self, stack: Stack, docker: DockerRuntime, sources: Sources, registry: str, folder: Path) -> None:
        self.machine_name = f"slurm {id(self)}"  # the cluster decides who takes turns
        self._docker, self._sources, self._registry = docker, sources, registry
        self._built: list[Path] = []
        self._sif = folder / Path(stack.settings.slurm.sif).expanduser() if stack.settings.slurm.sif else None

    def check(self) -> None:
        if not shutil.which("sbatch"):
            raise BuildError("`sbatch` is not on PATH. Run this on a Slurm login node.")
        # A ready image needs Apptainer only on the compute nodes.
        if self._sif is None and not shutil.which("apptainer"):
            raise BuildError("`apptainer` is not on PATH. Load its module, or set `slurm.sif` to a ready image.")

    def devices(self, stack: Stack) -> Devices:
        """The GPUs are on nodes that are not chosen yet. The probe checks them."""
        return Devices()

    def target(self, stack: Stack) -> Target:
        if not shutil.which("sbatch"):
            raise BuildError("`sbatch` is not on PATH. Run this on a Slurm login node.")
        return Target(stack.python)

    def build(self, recipe: Recipe, progress: Progress) -> str:
        if self._sif:
            if not self._sif.exists():
                raise BuildError(f"`slurm.sif` is {self._sif}, which does not exist.")
            return str(self._sif.resolve())
        tag = context.plans(recipe, self._sources)[-1].tag
        sif = cache_folder("slurm") / f"{tag}.sif"
        with (
            holding(sif.with_suffix(".lock"), lambda: progress.step("waiting for another run to convert this image")),
            tempfile.TemporaryDirectory(dir=sif.parent) as scratch,
        ):
            if not sif.exists():
                source = self._image_source(recipe, tag, Path(scratch), progress)
                progress.step("converting the image for Apptainer")
                status, output = capture(["apptainer", "build", f"{scratch}/image.sif", source], progress.log)
                if status:
                    raise BuildError(
                        f"Apptainer could not convert {source}:\n{output[-1000:]}\n"
                        "Run `torchmatrix build --push` on a machine with an engine, or set `slurm.sif`."
                    )
                Path(scratch, "image.sif").rename(sif)
                self._built.append(sif)
        return str(sif)

    def _image_source(self, recipe: Recipe, tag: str, scratch: Path, progress: Progress) -> str:
        engine = self._docker.engine
        try:
            engine.info  # noqa: B018
        except BuildError:
            if self._registry:
                return f"docker://{self._registry}:{tag}"
            raise BuildError("this login node has no container engine. Set `registry` or `slurm.sif`.") from None
        image = self._docker.build(recipe, progress)
        with engine.errors("saving the image"), (scratch / "image.tar").open("wb") as archive:
            archive.writelines(interruptible(lambda: engine.api.get_image(image)))
        return f"docker-archive:{scratch}/image.tar"

    def discard_built(self) -> None:
        self._docker.discard_built()
        while self._built:
            self._built.pop().unlink(missing_ok=True)

    def run(self, launch: Launch, tasks: Sequence[Task], progress: Progress) -> None:
        self._cancel_leftovers()
        # The cache folder is in the home folder, which the compute nodes share.
        with ownership.job_folder(cache_folder("slurm")) as folder:
            for number, task in enumerate(tasks, 1):
                job = replace(in_image(task.job), offline=launch.stack.settings.network is False)
                staging.write_folder(folder / str(number), staging.job_files(job, launch.project))
            (folder / "job.sh").write_text(_script(launch, folder), encoding="utf-8")
            job_id = _submit(launch, folder, len(tasks))
            try:
                _follow(job_id, folder, tasks, progress)
            except BaseException:
                _cancel(job_id)
                raise

    def _cancel_leftovers(self) -> None:
        _, listing = _squeue("--me", "--format=%F %j")
        for job_id, _, name in {line.partition(" ") for line in listing}:
            if ownership.is_leftover(name):
                _cancel(job_id)

    def shell(self, launch: Launch, job: Job) -> int:
        raise UsageError(f"the slurm runtime has no shell. Use `srun --pty apptainer shell {launch.environment}`.")


def _without(prefix: str) -> dict[str, str]:
    """Variables such as SQUEUE_PARTITION and SCANCEL_STATE are filters, which could hide our job."""
    return {name: value for name, value in os.environ.items() if not name.startswith(prefix)}


def _squeue(*arguments: str) -> tuple[int, list[str]]:
    lines: list[str] = []
    return stream(["squeue", "--noheader", "--all", *arguments], lines.append, _without("SQUEUE_")), lines


def _cancel(job_id: str) -> None:
    # In a session of its own, where a second Ctrl-C does not reach it.
    subprocess.run(["scancel", "--quiet", job_id], env=_without("SCANCEL_"), check=False, start_new_session=True)


def _script(launch: Launch, folder: Path) -> str:
    stack = launch.stack
    on_gpu = launch.stack.vendor.device != "cpu"
    flags = [*(stack.vendor.apptainer_flags if on_gpu else ()), *stack.settings.slurm.apptainer_args]
    # Slurm sets every vendor's mask, and ROCm would apply two of them in a row.
    forwarded = filter(None, (stack.vendor.slurm_mask, "SLURM_MEM_PER_NODE"))
    command = [
        "apptainer",
        "exec",
        "--containall",
        "--no-eval",
        "--bind",
        f"{cache_folder('slurm', 'cache')}:/cache",
        *flags,
    ]
    return "\n".join(
        [
            "#!/bin/sh",
            "set -eu",
            "work=$(mktemp -d)",
            """trap 'chmod -R u+rwX "$work"; rm -rf "$work"' EXIT""",
            "trap 'exit 143' TERM",
            f'cp -a {shlex.quote(str(folder))}/"$SLURM_ARRAY_TASK_ID" "$work/job"',
            'mkdir "$work/home"',
            *(f'if [ -n "${{{name}:-}}" ]; then export APPTAINERENV_{name}="${name}"; fi' for name in forwarded),
            f'{shlex.join(command)} --workdir "$work" --bind "$work/job:/job" --home "$work/home:/home/tester" \\',
            f"  {shlex.join([launch.environment, *AGENT_COMMAND])}\n",
        ]
    )


def _submit(launch: Launch, folder: Path, count: int) -> str:
    slurm = launch.stack.settings.slurm
    gres = slurm.gres or ("gpu:1" if launch.stack.vendor.device != "cpu" else "")
    options = {
        "partition": slurm.partition,
        "gres": gres,
        "time": slurm.time,
        "account": slurm.account,
        "cpus-per-task": slurm.cpus,
    }
    command = ["sbatch", "--parsable", "--no-requeue", f"--array=1-{count}", f"--job-name={ownership.token()}"]
    command += [
        f"--chdir={folder}",
        "--output=%a.out",
        "--export=ALL",  # `pass-env` travels this way, whatever SBATCH_EXPORT says
        *(f"--{key}={value}" for key, value in options.items() if value),
    ]
    env = {**_without("SBATCH_WAIT"), **{f"APPTAINERENV_{name}": value for name, value in launch.secrets.items()}}
    # Not interruptible: a job whose id was never read could not be cancelled.
    done = subprocess.run(
        [*command, *slurm.sbatch_args, folder / "job.sh"],
        env=env,
        capture_output=True,
        text=True,
        check=False,
        start_new_session=True,
    )
    if done.returncode:
        raise BuildError(f"sbatch refused the job: {done.stderr.strip()}\nCheck the stack's `slurm` table.")
    return done.stdout.split()[-1].partition(";")[0]


def _states(job_id: str, numbers: Iterable[int]) -> dict[int, tuple[str, str]] | None:
    """Each task's state and the reason for it, or None if the controller does not answer."""
    status, listing = _squeue("--array", "--states=all", f"--jobs={job_id}", "--format=%K %T %r")
    if status:
        return {} if any("Invalid job id" in line for line in listing) else None
    rows = (line.split(maxsplit=2) for line in listing)
    found = {row[0]: (row[1], row[2]) for row in rows if len(row) == 3}
    # Tasks that end before they start have one row between them, with no number.
    return {number: state for number in numbers if (state := found.get(str(number), found.get("N/A")))}


def _follow(job_id: str, folder: Path, tasks: Sequence[Task], progress: Progress) -> None:
    tails = {number: Tail(folder / f"{number}.out") for number in range(1, len(tasks) + 1)}
    running, unfinished, shown, failures = set(tails), set(tails), "", 0

    def read() -> None:
        for number, tail in tails.items():
            for line in tail.lines():
                tasks[number - 1].on_line(line.decode(errors="replace"))
                if line.startswith(_LAST_EVENT):
                    unfinished.discard(number)

    try:
        while running:
            pause(_POLL_SECONDS)
            states = _states(job_id, tails)
            read()
            failures = failures + 1 if states is None else 0
            if failures > _QUERY_FAILURES_TOLERATED:
                raise BuildError("Slurm's controller stopped answering. Check `squeue`, and run again.")
            if states is None:
                continue
            for number in sorted(running):
                # The controller forgets a job some minutes after its end. The events then tell whether it finished.
                state = states.get(number, ("COMPLETED", ""))[0]
                if state in _ENDINGS:
                    running.remove(number)
                    if _ENDINGS[state]:
                        unfinished.discard(number)
                        tasks[number - 1].on_failure(_ENDINGS[state])
            summary = ", ".join(
                sorted({state if why == "None" else f"{state} ({why})" for state, why in states.values()})
            )
            if summary and summary != shown:
                progress.step(f"Slurm job {job_id}: {(shown := summary)}")
        deadline = time.monotonic() + _LATE_OUTPUT_SECONDS
        while unfinished and time.monotonic() < deadline:
            pause(_POLL_SECONDS)
            read()
    finally:
        read()
