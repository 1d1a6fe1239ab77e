"""Asks git about a folder."""

import os
import subprocess
from pathlib import Path


def run_git(folder: Path, *arguments: str) -> str:
    """Return git's output, or an empty string if git fails or is not installed."""
    try:
        git = subprocess.run(["git", "-C", folder, *arguments], capture_output=True, check=False)
    except FileNotFoundError:
        return ""
    if git.returncode:
        return ""
    return os.fsdecode(git.stdout)
