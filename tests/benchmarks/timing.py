"""Times commands, and gives both sides of a comparison the same Python."""

import os
import re
import statistics
import subprocess
import sys
import time

from torchmatrix._agent.scheduling import resources
from torchmatrix._base.files import cache_folder

TORCHMATRIX = (sys.executable, "-m", "torchmatrix")
CORES = resources.cores()


def timed(*command, cwd, env=None, statuses=(0,), arrivals=None):
    """`arrivals` gets each line of the output, with the time at which it came."""
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True, "errors": "replace"}
    lines = [] if arrivals is None else arrivals
    started = time.monotonic()
    with subprocess.Popen(list(map(str, command)), cwd=cwd, env={**variables, **(env or {})}, **output) as process:
        lines.extend((time.monotonic() - started, line) for line in process.stdout)
    if process.returncode not in statuses:
        sys.exit(f"{command} ended with {process.returncode}:\n{''.join(line for _, line in lines[-40:])}")
    return time.monotonic() - started


def steps(arrivals):
    """When torchmatrix announced each of its steps."""
    found = (
        f"{seconds:.1f} s {step[1]}"
        for seconds, line in arrivals
        if (step := re.match(r"\S+: (?:image step \S+ )?(\w+ing .*)", line))
    )
    return f"its steps began at: {'; '.join(found)}"


def medians(pairs):
    return map(statistics.median, zip(*pairs, strict=True))


def versus(work, ours, theirs, baseline):
    return f"{work}: {ours:.3g} s, against {theirs:.4g} s for {baseline}. Speed-up: {theirs / ours:.2f}"


class Stack:
    """One environment, with caches of its own, that runs tests through torchmatrix or through plain pytest."""

    def __init__(self, folder, options):
        self._folder = folder
        self._device = {"cpu": "cpu", "xpu": "xpu"}.get(options.stack.partition("@")[0], "cuda")
        runtime = ("--interpreter", options.interpreter) if options.interpreter else ("--runtime", "venv")
        self._choice = (options.stack, *runtime)
        (folder / "cache").mkdir()
        (folder / "cache" / "venvs").symlink_to(cache_folder("venvs"))
        self._env = {"TORCHMATRIX_CACHE_DIR": str(folder / "cache")}
        # Compiling once writes the bytecode that both sides import, and reads torch from the disk.
        script = (
            f"import pathlib, sys, torch, xdist; pathlib.Path({str(folder / 'python')!r}).write_text(sys.executable); "
            f"torch.compile(torch.sin)(torch.ones(3, device={self._device!r}))"
        )
        timed(*TORCHMATRIX, "shell", *self._choice, "--", "python3", "-c", script, cwd=folder, env=self._env)
        self._python = (folder / "python").read_text()

    def harness(self, project, *arguments, **options):
        return timed(*TORCHMATRIX, "run", *self._choice, *arguments, cwd=project, env=self._env, **options)

    def plain(self, project, *arguments, env=None, statuses=(0,)):
        """With empty compile caches."""
        (scratch := self._folder / f"plain-{time.monotonic_ns()}").mkdir()
        variables = {
            "PYTHONPATH": "",
            "TMPDIR": str(scratch),
            "TRITON_CACHE_DIR": str(scratch / "triton"),
            "TORCHMATRIX_DEVICE": self._device,
            **({"CUDA_VISIBLE_DEVICES": ""} if self._device == "cpu" else {}),
            **(env or {}),
        }
        command = (self._python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments)
        return timed(*command, cwd=project, env=variables, statuses=statuses)
