"""A small virtual environment in front of another, so that adding packages never changes the one behind."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path

_DESCRIBE = "import json, site, sys; print(json.dumps([p for p in sys.path if p.endswith('-packages')]))"


def create(folder: Path, python: str) -> Path:
    """Returns the overlay's interpreter."""
    behind = json.loads(subprocess.check_output([python, "-I", "-c", _DESCRIBE]))
    subprocess.run([python, "-I", "-m", "venv", "--without-pip", str(folder)], check=True)
    site_packages = next(folder.glob("lib/python*/site-packages"))
    # Sorted last, so that the overlay's own .pth files come first on the path.
    (site_packages / "zz_torchmatrix.pth").write_text(
        "".join(f"import site; site.addsitedir({path!r})\n" for path in behind), encoding="utf-8"
    )
    interpreter = folder / "bin" / "python"
    # `pytest` and `torchrun` must see the overlay too.
    home = Path(python).parent
    for script in home.iterdir() if (home.parent / "pyvenv.cfg").exists() else ():
        target = folder / "bin" / script.name
        if script.is_file() and not target.exists() and script.stat().st_size < 4096:
            text = script.read_bytes()
            if text.startswith(b"#!") and bytes(home / "python") in text:
                target.write_bytes(text.replace(bytes(home / "python"), bytes(interpreter)))
                target.chmod(0o755)
    return interpreter


if __name__ == "__main__":
    create(Path(sys.argv[1]), sys.argv[2])
