"""Makes uv resolve and build against a stack's own torch, on the host, in an image's build and in a job.

An index of empty wheels stands in for torch and its libraries, so uv sees conflicts and downloads none of them. A build
keeps its isolated environment, with the requirements that it declares, and finds the stack's packages behind those.
"""

from __future__ import annotations

import io
import json
import re
import zipfile
from collections.abc import Mapping
from pathlib import Path

INDEX = "index"
CONFIG = "uv.toml"
# uv hides a build's output unless it is asked.
SHOW_BUILD_OUTPUT = {"RUST_LOG": "uv_build_frontend=debug", "PYTHONUNBUFFERED": "1"}
_SITECUSTOMIZE = b"""\
import os, site, subprocess

command = [os.environ["TORCHMATRIX_STACK_PYTHON"], "-E", "-c", "import sys; print(*sys.path, sep='\\\\n')"]
for folder in subprocess.check_output(command, text=True, cwd="/").splitlines():
    if folder.endswith("-packages"):
        site.addsitedir(folder)
"""


def fixed_versions(installed: Mapping[str, str], fixed_pattern: str, triton_pattern: str) -> dict[str, str]:
    """Return the versions of the installed packages that must not change."""
    fixed = {}
    for name, version in installed.items():
        if re.fullmatch(fixed_pattern, name):
            fixed[name] = version
        if re.fullmatch(triton_pattern, name):
            fixed.setdefault("triton", version)  # a vendor's triton meets a requirement on triton
    return fixed


def files(versions: Mapping[str, str], more_config: str = "") -> dict[str, bytes]:
    """Return the content of the folder that `variables` points at. `versions` are those that must not change."""
    pins = json.dumps([f"{name}=={version}" for name, version in sorted(versions.items())])
    config = f"constraint-dependencies = {pins}\nbuild-constraint-dependencies = {pins}\n{more_config}"
    contents = {CONFIG: config.encode(), "site/sitecustomize.py": _SITECUSTOMIZE, f"{INDEX}/index.html": b""}
    for name, version in versions.items():
        stem = f"{name.replace('-', '_')}-{version}"
        wheel_name = f"{stem}-py3-none-any.whl"
        contents[f"{INDEX}/{name}/{wheel_name}"] = _empty_wheel(stem, name, version)
        contents[f"{INDEX}/{name}/index.html"] = f'<a href="{wheel_name}">{wheel_name}</a>'.encode()
    return contents


def write(folder: Path, versions: Mapping[str, str], more_config: str = "") -> None:
    """Write `files` into a folder."""
    for name, content in files(versions, more_config).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def variables(folder: Path, python: str) -> dict[str, str]:
    """Return the variables under which uv builds against the packages of this Python."""
    return {
        **SHOW_BUILD_OUTPUT,
        "UV_CONFIG_FILE": str(folder / CONFIG),
        "UV_INDEX": (folder / INDEX).as_uri(),
        "PYTHONPATH": str(folder / "site"),
        "TORCHMATRIX_STACK_PYTHON": python,
    }


def _empty_wheel(stem: str, name: str, version: str) -> bytes:
    texts = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    texts["RECORD"] = "".join(f"{stem}.dist-info/{file},,\n" for file in [*texts, "RECORD"])
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for file, text in texts.items():
            archive.writestr(zipfile.ZipInfo(f"{stem}.dist-info/{file}"), text)  # undated, so an image's cache holds
    return buffer.getvalue()
