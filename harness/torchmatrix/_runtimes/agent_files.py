"""The files that carry the agent into a job's folder. The host copies the agent, and never imports it."""

from pathlib import Path

from torchmatrix._protocol import codec
from torchmatrix._protocol.job import Job

_PACKAGE = Path(__file__).parents[1]
# Run as `python OVERLAY_SCRIPT FOLDER`, it makes a small venv in front of that Python's environment.
OVERLAY_SCRIPT = _PACKAGE / "_agent/prepare/overlay.py"
_COPIED = ("_agent/**/*.py", "_protocol/*.py", "_vendors/*/device.py")
# Under a name of its own, so that it cannot shadow a torchmatrix that the project has installed.
_COPY = "agent/torchmatrix_agent"
_MAIN = b"""\
import sys

from torchmatrix_agent._agent.roles import main

if __name__ == "__main__":
    sys.exit(main())
"""


def agent_files(job: Job) -> dict[str, Path | bytes]:
    """Return the content of job.json and of the agent's folder, by path within the job's folder."""
    files: dict[str, Path | bytes] = {
        "job.json": codec.encode(job).encode(),
        "agent/__main__.py": _MAIN,
        f"{_COPY}/__init__.py": b"",
    }
    for pattern in _COPIED:
        for path in _PACKAGE.glob(pattern):
            files[f"{_COPY}/{path.relative_to(_PACKAGE)}"] = path
    return files
