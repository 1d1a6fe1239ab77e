"""A small virtual environment in front of another, so that adding packages never changes the one behind.

The host runs this file as a script: `overlay.py FOLDER PYTHON`.
"""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

_PRINT_SITE_FOLDERS = "import json, site, sys; print(json.dumps([p for p in sys.path if p.endswith('-packages')]))"
_LARGEST_SCRIPT = 4096


def create(folder: Path, python: str) -> Path:
    """Make the overlay, and return its interpreter."""
    site_folders_behind = json.loads(subprocess.check_output([python, "-I", "-c", _PRINT_SITE_FOLDERS]))
    subprocess.run([python, "-I", "-m", "venv", "--without-pip", str(folder)], check=True)
    site_packages = next(folder.glob("lib/python*/site-packages"))
    lines = [f"import site; site.addsitedir({path!r})\n" for path in site_folders_behind]
    # Sorted last, so that the overlay's own .pth files come first on the path.
    (site_packages / "zz_torchmatrix.pth").write_text("".join(lines), encoding="utf-8")
    programs_behind = Path(python).parent
    if (programs_behind.parent / "pyvenv.cfg").exists():
        _copy_scripts(programs_behind, folder / "bin")
    return folder / "bin" / "python"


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
    create(Path(sys.argv[1]), sys.argv[2])
