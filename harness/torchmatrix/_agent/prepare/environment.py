"""The variables and caches that tests run with."""

from __future__ import annotations

import getpass
import hashlib
import os
import shutil
import sys
import tempfile
from pathlib import Path

from ..._protocol.job import Job
from .probe import installed_packages


def base_environment(root: Path, job: Job) -> dict[str, str]:
    (root / "tmp").mkdir(exist_ok=True)
    env = {
        **os.environ,
        "PYTHONHASHSEED": str(job.hash_seed),
        "TMPDIR": str(root / "tmp"),
        "TORCHMATRIX_DEVICE": job.device,
        "TORCHMATRIX_TEST_SECONDS": f"{job.test_timeout:g}",
        "TORCHMATRIX_VENDOR": job.vendor,
    }
    if job.device == "cpu":
        env["CUDA_VISIBLE_DEVICES"] = ""  # a CPU column must not depend on a GPU that happens to be there
    libraries = [Path(entry, name) for name in job.library_path for entry in sys.path if entry]
    prepend(env, "LD_LIBRARY_PATH", [path for path in libraries if path.is_dir()])
    prepend(env, "PYTHONPATH", [root / "project" / name for name in job.source_folders])
    prepend(env, "PATH", [Path(sys.executable).parent])
    for variable, name in job.caches.items():
        folder = Path(job.cache, "named", name)
        folder.mkdir(parents=True, exist_ok=True)
        env[variable] = str(folder)
    return {**env, **job.env}


def prepend(env: dict[str, str], variable: str, folders: list[Path]) -> None:
    if folders:
        env[variable] = os.pathsep.join([*map(str, folders), *filter(None, [env.get(variable)])])


def empty_compile_cache(root: Path) -> dict[str, str]:
    return _cache_variables(Path(tempfile.mkdtemp(prefix="compile-", dir=root)))


def compile_cache(root: Path, job: Job, hardware: str) -> dict[str, str]:
    if job.cold:
        return empty_compile_cache(root)
    owner = job.cache_key or f"{sys.executable} {installed_packages()}"
    folder = Path(job.cache, "compile", hashlib.sha256(f"{owner} {job.device} {hardware}".encode()).hexdigest()[:16])
    folder.mkdir(parents=True, exist_ok=True)
    if not job.cache_key:
        # With no lock, torch may have been patched since the last run, and a cached graph would hide that.
        # Kernels are keyed by their generated source, so they stay.
        for name in ("fxgraph", "aotautograd"):
            shutil.rmtree(folder / name, ignore_errors=True)
    # Inductor keeps precompiled headers in its default folder, whatever the variable says.
    (root / "tmp" / f"torchinductor_{getpass.getuser()}").symlink_to(folder)
    return _cache_variables(folder)


def _cache_variables(folder: Path) -> dict[str, str]:
    return {"TORCHINDUCTOR_CACHE_DIR": str(folder), "TRITON_CACHE_DIR": str(folder / "triton")}
