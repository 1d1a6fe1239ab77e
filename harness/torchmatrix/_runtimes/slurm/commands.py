"""Calls sbatch, squeue and scancel."""

import os
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchmatrix._base.errors import BuildError
from torchmatrix._base.processes import stream
from torchmatrix._runtimes import ownership


@dataclass(frozen=True)
class TaskState:
    name: str  # such as PENDING
    reason: str = "None"

    def __str__(self) -> str:
        if self.reason == "None":
            return self.name
        return f"{self.name} ({self.reason})"


def submit(script: Path, options: Sequence[str], variables: Mapping[str, str]) -> str:
    """Submit a batch script, and return the job's id."""
    # Not interruptible: a job whose id was never read could not be cancelled.
    sbatch = subprocess.run(
        ["sbatch", "--parsable", f"--job-name={ownership.token()}", *options, script],
        env={**_environment_without("SBATCH_WAIT"), **variables},
        capture_output=True,
        text=True,
        check=False,
        start_new_session=True,
    )
    if sbatch.returncode:
        raise BuildError(f"sbatch refused the job: {sbatch.stderr.strip()}\nCheck the stack's `slurm` table.")
    id_and_cluster = sbatch.stdout.split()[-1]
    return id_and_cluster.partition(";")[0]


def task_states(job_id: str, numbers: Iterable[int]) -> dict[int, TaskState] | None:
    """Return the state of each task that the controller still knows, or None if it does not answer."""
    lines: list[str] = []
    status = _squeue(["--array", "--states=all", f"--jobs={job_id}", "--format=%K %T %r"], lines)
    if status == 0:
        return parse_task_states(lines, numbers)
    if "Invalid job id" in "\n".join(lines):
        return {}
    return None


def parse_task_states(lines: Iterable[str], numbers: Iterable[int]) -> dict[int, TaskState]:
    """Read squeue's lines of task number, state and reason."""
    listed = {}
    for line in lines:
        fields = line.split(maxsplit=2)
        if len(fields) == 3:
            listed[fields[0]] = TaskState(fields[1], fields[2])

    states = {}
    for number in numbers:
        # Tasks that end before they start share one line, which has no number.
        state = listed.get(str(number)) or listed.get("N/A")
        if state:
            states[number] = state
    return states


def cancel(job_id: str) -> None:
    # In a session of its own, where a second Ctrl-C does not reach it.
    env = _environment_without("SCANCEL_")
    subprocess.run(["scancel", "--quiet", job_id], env=env, check=False, start_new_session=True)


def cancel_leftovers() -> None:
    """Cancel the jobs of runs that were killed."""
    lines: list[str] = []
    _squeue(["--me", "--format=%F %j"], lines)
    for line in set(lines):
        job_id, _, name = line.partition(" ")
        if ownership.is_leftover(name):
            cancel(job_id)


def _squeue(arguments: Sequence[str], lines: list[str]) -> int:
    """Run squeue, append its output to `lines`, and return its exit status."""
    return stream(["squeue", "--noheader", "--all", *arguments], lines.append, _environment_without("SQUEUE_"))


def _environment_without(prefix: str) -> dict[str, str]:
    """Drop variables such as SQUEUE_PARTITION and SCANCEL_STATE: they are filters, which could hide our job."""
    return {name: value for name, value in os.environ.items() if not name.startswith(prefix)}
