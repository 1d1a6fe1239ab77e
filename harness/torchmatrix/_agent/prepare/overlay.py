"""A small virtual environment in front of another, so that adding packages never changes the one behind.

The host runs this file as a script, with the Python that is to be behind: `overlay.py FOLDER`.
"""

from __future__ import annotations

import sys
import venv
from pathlib import Path

_LARGEST_SCRIPT = 4096


def create(folder: Path) -> Path:
    """Make an overlay in front of this process's environment, and return its interpreter."""
    venv.EnvBuilder(symlinks=True).create(folder)
    lines = [f"import site; site.addsitedir({path!r})\n" for path in sys.path if path.endswith("-packages")]
    # Sorted last, so that the overlay's own .pth files come first on the path.
    (site_packages(folder) / "zz_torchmatrix.pth").write_text("".join(lines), encoding="utf-8")
    programs_behind = Path(sys.executable).parent
    if (programs_behind.parent / "pyvenv.cfg").exists():
        _copy_scripts(programs_behind, folder / "bin")
    return folder / "bin" / "python"


def site_packages(folder: Path) -> Path:
    """Return the folder of an overlay's own packages."""
    return next(folder.glob("lib/python*/site-packages"))


def _copy_scripts(source: Path, target: Path) -> None:
    """Copy scripts such as `pytest` and `torchrun`, and point them at the overlay's interpreter."""
    old_python, new_python = bytes(source / "python"), bytes(target / "python")
    for script in source.iterdir():
        copy = target / script.name
        if not script.is_file() or copy.exists() or script.stat().st_size >= _LARGEST_SCRIPT:
            continue
        content = script.read_bytes()
        if content.startswith(b"#!") and old_python in content:
            copy.write_bytes(content.replace(old_python, new_python))
            copy.chmod(0o755)


if __name__ == "__main__":
    create(Path(sys.argv[1]))
