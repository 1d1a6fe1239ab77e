"""The job from start to end. This process runs no test and never imports torch, so nothing a test does can stop it."""

from __future__ import annotations

import errno
import os
import signal
import sys
import traceback
from pathlib import Path
from typing import NoReturn

from ..._protocol.job import Job, JobError, Record, Round
from ..._protocol.scrub import Scrubber
from ..prepare import environment, probe
from ..prepare.describe import project_metadata
from ..prepare.install import install_project, run_logged
from ..processes import family as processes
from ..processes import network
from ..processes.events import Events
from ..scheduling import resources
from .launcher import Launcher
from .rounds import PreloadUnsafeError, Rounds, UsageError
from .watch import Watched

_ARTIFACT_LIMIT = 1024**3
_FULL_DISK_BYTES = 1024**2


def _terminate(number: int, _frame: object) -> NoReturn:
    signal.signal(number, signal.SIG_IGN)
    processes.kill_descendants()
    os._exit(128 + number)


def supervise(root: Path) -> int:
    job = Job.load(root / "job.json")
    events = Events(Scrubber(os.environ.get(name, "") for name in job.secrets))
    try:
        if job.offline:
            network.cut_off()  # before any thread starts, as the kernel demands
    except JobError as error:
        events.send("problem", text=str(error))
        return 0
    if job.task == "shell":
        return _shell(root, job)
    processes.adopt_orphans()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, _terminate)
    events.start_heartbeat()
    try:
        if job.task == "describe":
            env = environment.base_environment(root, job)
            project = project_metadata(root, job.command, {**env, **job.build_env}, events) if job.command else None
            python = ".".join(map(str, sys.version_info[:2]))
            events.send("description", packages=probe.installed_packages(), python=python, project=project)
        else:
            _Tests(root, job, events).run()
    except Exception as error:
        if not isinstance(error, JobError):
            events.log(traceback.format_exc())
        events.send("problem", text=_explain(error, root), usage=isinstance(error, UsageError))
    finally:
        processes.kill_descendants()
    _send_artifacts(root / "project", job, events)
    events.send("done")
    return 0


def _explain(error: Exception, root: Path) -> str:
    room = os.statvfs(root)
    if getattr(error, "errno", None) == errno.ENOSPC or room.f_bavail * room.f_frsize < _FULL_DISK_BYTES:
        return "the disk is full where the tests run. Free some space; `torchmatrix clean` helps."
    return str(error) if isinstance(error, JobError) else f"the agent failed: {error!r}. See run.log."


def _prepare(root: Path, job: Job, events: Events) -> tuple[str, dict[str, str]]:
    env = environment.base_environment(root, job)
    python = Path(sys.executable)
    if job.build_key:
        python = install_project(root, job, env, events)
        environment.prepend(env, "PATH", [python.parent])
    for command in job.setup:
        events.send("step", text=f"running {command}")
        run_logged(["sh", "-c", command], f"the setup command `{command}`", root / "project", env, events)
    return str(python), env


class _ShellEvents(Events):
    def send(self, event: str, **fields: object) -> None:
        print(fields.get("text", ""), file=sys.stderr)


def _shell(root: Path, job: Job) -> int:
    try:
        _, env = _prepare(root, job, _ShellEvents(Scrubber(())))
        os.chdir(root / "project")
        os.execvpe(job.command[0], job.command, env)
    except (JobError, FileNotFoundError) as error:
        print(f"error: {job.command[0]} cannot start: {error}", file=sys.stderr)
        return 3


class _Tests:
    def __init__(self, root: Path, job: Job, events: Events) -> None:
        self._root, self._job, self._events = root, job, events
        self._python, self._env = _prepare(root, job, events)
        self._cores = resources.cores()
        # The GPUs are not known yet, and thread counts must be set before torch is imported.
        most_workers = job.workers or resources.worker_count(self._cores, resources.memory(), [])
        self._env = {
            **resources.thread_settings(self._cores, most_workers),
            **environment.compile_cache(root, job, probe.cpu_name()),
            **self._env,
        }

    def _launcher(self, *, preload: bool) -> Launcher:
        return Launcher(self._root, self._job, self._python, self._env, preload=preload)

    def run(self) -> None:
        self._events.send("step", text="checking the environment")
        launcher, found = self._start()
        gpu_memories = [gpu["memory"] for gpu in found["facts"].get("gpus", [])]
        workers = self._job.workers or resources.worker_count(self._cores, resources.memory(), gpu_memories)
        facts = {**found["facts"], "workers": workers, "hash_seed": self._job.hash_seed}
        self._events.send("facts", facts=facts, packages=found["packages"])
        if found["problem"]:
            raise JobError(found["problem"])
        template = Round(
            bindings=resources.bindings(workers, len(gpu_memories), self._job.mask_variables, self._env),
            gpus=len(gpu_memories),
            memory=min(gpu_memories, default=resources.memory()),
        )
        rounds = Rounds(self._job, self._events, template, lambda: environment.empty_compile_cache(self._root))
        self._events.send("step", text="collecting tests")
        try:
            rounds.run(launcher)
        except PreloadUnsafeError as reason:
            self._events.log(f"Each worker imports torch itself, because {reason}. `preload = false` skips this check.")
            launcher.close()
            rounds.run(self._launcher(preload=False))

    def _start(self) -> tuple[Launcher, Record]:
        """Only a process that imports torch itself may condemn the environment."""
        if self._job.preload:
            try:
                launcher = self._launcher(preload=True)
                if not (found := self._probe(launcher))["problem"]:
                    return launcher, found
                self._events.log(f"Not preloading torch: {found['problem']}")
            except JobError as error:
                self._events.log(f"Not preloading torch: {error}")
            processes.kill_descendants()
        launcher = self._launcher(preload=False)
        return launcher, self._probe(launcher)

    def _probe(self, launcher: Launcher) -> Record:
        watched: dict[Path, Watched] = {}
        records = [record for news in launcher.follow("probe", launcher.new_folder(), watched) for _, record in news]
        death = next(iter(watched.values())).death("importing torch and starting the device") if watched else {}
        self._events.log(death.get("details", ""))
        for record in records:
            if record["kind"] == "facts":
                return record
        raise JobError(f"{death.get('message', 'the probe did not start')}:\n{death.get('details', '')[:2000]}")


def _send_artifacts(project: Path, job: Job, events: Events) -> None:
    matches = [match for pattern in job.artifacts for match in project.glob(pattern)]
    files = {
        path for match in matches for path in (match, *match.rglob("*")) if path.is_file() and not path.is_symlink()
    }
    if sum(path.stat().st_size for path in files) > _ARTIFACT_LIMIT:
        events.send("note", text="The artifacts were left behind: together they are over 1 GiB.")
        return
    for path in sorted(files):
        events.send_file(path.relative_to(project).as_posix(), path)
