"""An index of empty wheels for what a stack has. The resolver then sees conflicts, and downloads none of it."""

import zipfile
from collections.abc import Mapping
from pathlib import Path

from packaging.version import Version

from torchmatrix._base.errors import writing_to


def write_index(folder: Path, versions: Mapping[str, str]) -> None:
    with writing_to(folder):
        for name, version in versions.items():
            (folder / name).mkdir()
            wheel_name = _write_wheel(folder / name, name, version)
            (folder / name / "index.html").write_text(f'<a href="{wheel_name}">{wheel_name}</a>', encoding="utf-8")


def _write_wheel(folder: Path, name: str, version: str) -> str:
    """Write a wheel that has no files and no requirements, and return its file name."""
    stem = f"{name.replace('-', '_')}-{Version(version)}"
    wheel = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr(f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        archive.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
        archive.writestr(f"{stem}.dist-info/RECORD", "")
    return wheel.name
