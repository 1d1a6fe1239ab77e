"""Runs the contract tests that need a real torch, in each shipped CPU stack. Arguments go to pytest."""

import subprocess
import sys
from pathlib import Path

from torchmatrix._base.locations import bundled

FOLDER = Path(__file__).resolve().parent
NEED_TORCH = ("test_torch_internals.py", "test_audit_compat.py", "test_suites_compat.py")


def main():
    statuses = []
    for lock in sorted((bundled("docker") / "locks").glob("cpu-*.txt")):
        shell = [sys.executable, "-m", "torchmatrix", "shell", lock.stem.replace("-", "@"), "--runtime", "venv", "--"]
        pytest = ["python", "-m", "pytest", "--noconftest", "-p", "no:cacheprovider"]
        statuses.append(subprocess.call([*shell, *pytest, *(FOLDER / name for name in NEED_TORCH), *sys.argv[1:]]))
    return max(statuses)


sys.exit(main())
