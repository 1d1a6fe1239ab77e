"""Runs the real command in a folder of the test's own."""

import contextlib
import json
import os
import subprocess
import sys
import textwrap
import time
import uuid
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
SHARED = REPOSITORY.parent / "shared" / "samples"


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str
    out: Path

    def __repr__(self):
        return f"exit {self.status}\n{self.text}"

    @property
    def text(self):
        return self.stdout + self.stderr

    @property
    def report(self):
        return json.loads((self.out / "report.json").read_text())

    @property
    def columns(self):
        return {column["id"]: column for column in self.report["columns"]}

    @property
    def column(self):
        (only,) = self.columns.values()
        return only

    def cells(self, column=None):
        """By the test's name, without its file."""
        column = column or self.column["id"]
        tests = self.report["tests"]
        return {test["id"].rpartition("::")[2]: test["results"][column] for test in tests if column in test["results"]}

    def outcomes(self, column=None):
        return {name: cell["outcome"] for name, cell in self.cells(column).items()}


class Desk:
    """A user's folder and variables."""

    python = ".".join(map(str, sys.version_info[:2]))

    def __init__(self, folder, env):
        self.folder, self.env = folder, env
        self.marker = uuid.uuid4().hex
        folder.mkdir(parents=True, exist_ok=True)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def start(self, *arguments, program=("-m", "torchmatrix"), env=None, **options):
        return subprocess.Popen(
            [sys.executable, *program, *map(str, arguments)],
            cwd=self.folder,
            # LOGNAME reaches every process of a job, and so tells which ones are this test's.
            env={**self.env, "LOGNAME": self.marker, **(env or {})},
            text=True,
            **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options},
        )

    def finish(self, process, out="results", stdin=None):
        try:
            stdout, stderr = process.communicate(stdin, timeout=900)
        finally:
            process.kill()
        assert "a fault in torchmatrix" not in stdout + stderr, stdout + stderr
        return Finished(process.returncode, stdout, stderr, self.folder / out)

    def __call__(self, *arguments, stdin=None, **options):
        out = arguments[arguments.index("--out") + 1] if "--out" in arguments else "results"
        return self.finish(self.start(*arguments, **options), out, stdin)

    def nox(self, *arguments, **options):
        return self(*arguments, program=("-m", "nox"), **options)

    def stored_results(self):
        return sum(len(path.read_text().splitlines()) for path in self.folder.glob("results/columns/*/results.jsonl"))

    def processes(self):
        found = []
        for path in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if self.marker.encode() in path.read_bytes():
                    found.append(path.with_name("cmdline").read_bytes())
        return found


def clean_environment():
    """Without what would make a test depend on who runs it."""
    unwanted = ("TORCHMATRIX_", "GITHUB_", "GITLAB_", "PYTEST_", "PIP_FIND_LINKS", "PIP_EXTRA", "COV_", "NOX")
    dropped = ("CI", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "CUDA_VISIBLE_DEVICES", "COLUMNS", "FORCE_COLOR")
    return {name: value for name, value in os.environ.items() if not name.startswith(unwanted) and name not in dropped}
