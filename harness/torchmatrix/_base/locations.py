"""Where torchmatrix keeps things."""

import os
from pathlib import Path

import platformdirs


def bundled(name: str) -> Path:
    """Return the `docker` or `suites` folder: inside the package in a wheel, and beside `harness` in a checkout."""
    package = Path(__file__).resolve().parents[1]
    in_wheel = package / "_data" / name
    if in_wheel.is_dir():
        return in_wheel
    return package.parents[1] / name


def cache_root() -> Path:
    """Return the folder of all caches, which may not exist yet."""
    root = os.environ.get("TORCHMATRIX_CACHE_DIR") or platformdirs.user_cache_dir("torchmatrix")
    return Path(root).resolve()


def cache_folder(*parts: str) -> Path:
    """Return a folder within the cache, and create it if need be."""
    folder = cache_root().joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def saved_stacks_folder() -> Path:
    """Return the folder of the stacks that `repro` defines. It is not a cache, so `clean` leaves it."""
    root = os.environ.get("TORCHMATRIX_DATA_DIR") or platformdirs.user_data_dir("torchmatrix")
    return Path(root, "stacks")
