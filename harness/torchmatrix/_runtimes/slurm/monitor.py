"""Follows a job array to its end, and hands each task's output on."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from torchmatrix._base.errors import BuildError
from torchmatrix._base.processes import pause
from torchmatrix._protocol.tail import Tail
from torchmatrix._runtimes.interface import Progress, Task
from torchmatrix._runtimes.slurm import commands
from torchmatrix._runtimes.slurm.commands import TaskState

_POLL_SECONDS = 2.0
_QUERY_FAILURES_TOLERATED = 30
# A network file system may show a file's old size for this long.
_LATE_OUTPUT_SECONDS = 60.0
_LAST_EVENT = b'{"event": "done"'
_FAILURES = {
    "TIMEOUT": "Slurm ended the job at its time limit. Raise `slurm.time`, or use more `slurm.shards`.",
    "PREEMPTED": "Slurm preempted the job. Run it again, or pick another `slurm.partition`.",
    "CANCELLED": "the Slurm job was cancelled.",
    "OUT_OF_MEMORY": "the Slurm job ran out of memory. Ask for more in `slurm.sbatch-args`, or use fewer `workers`.",
    "FAILED": "the Slurm job ended as FAILED. See run.log.",
    "NODE_FAIL": "the Slurm job ended as NODE_FAIL. See run.log.",
    "BOOT_FAIL": "the Slurm job ended as BOOT_FAIL. See run.log.",
    "DEADLINE": "the Slurm job ended as DEADLINE. See run.log.",
}


class _ArrayTask:
    def __init__(self, task: Task, output_file: Path) -> None:
        self._task = task
        self._output = Tail(output_file)
        self.has_ended = False
        self.expects_output = True

    def read_output(self) -> None:
        for line in self._output.lines():
            self._task.on_line(line.decode(errors="replace"))
            if line.startswith(_LAST_EVENT):
                self.expects_output = False

    def update(self, state: TaskState | None) -> None:
        if self.has_ended:
            return
        # The controller forgets a job some minutes after its end. The events then tell whether it finished.
        if state is None or state.name == "COMPLETED":
            self.has_ended = True
        elif state.name in _FAILURES:
            self.has_ended = True
            self.expects_output = False
            self._task.on_failure(_FAILURES[state.name])


class ArrayMonitor:
    def __init__(self, job_id: str, folder: Path, tasks: Sequence[Task], progress: Progress) -> None:
        self._job_id = job_id
        self._progress = progress
        self._shown_summary = ""
        self._tasks = {}
        for number, task in enumerate(tasks, 1):
            self._tasks[number] = _ArrayTask(task, folder / f"{number}.out")

    def follow(self) -> None:
        """Return once every task has ended and its output has been read."""
        try:
            while not all(task.has_ended for task in self._tasks.values()):
                states = self._poll()
                for number, task in self._tasks.items():
                    task.update(states.get(number))
                self._show(states)
            self._wait_for_late_output()
        finally:
            self._read_output()

    def _poll(self) -> dict[int, TaskState]:
        for _ in range(_QUERY_FAILURES_TOLERATED + 1):
            pause(_POLL_SECONDS)
            states = commands.task_states(self._job_id, self._tasks)
            self._read_output()
            if states is not None:
                return states
        raise BuildError("Slurm's controller stopped answering. Check `squeue`, and run again.")

    def _show(self, states: Mapping[int, TaskState]) -> None:
        distinct_states = {str(state) for state in states.values()}
        summary = ", ".join(sorted(distinct_states))
        if summary and summary != self._shown_summary:
            self._shown_summary = summary
            self._progress.step(f"Slurm job {self._job_id}: {summary}")

    def _wait_for_late_output(self) -> None:
        deadline = time.monotonic() + _LATE_OUTPUT_SECONDS
        while time.monotonic() < deadline and any(task.expects_output for task in self._tasks.values()):
            pause(_POLL_SECONDS)
            self._read_output()

    def _read_output(self) -> None:
        for task in self._tasks.values():
            task.read_output()
