"""Finds the build of torch for no GPU, which is a twentieth of the 5 GB that PyPI's torch downloads."""

import contextlib
import time
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.version import Version

from torchmatrix._base.errors import BuildError
from torchmatrix._base.files import digest, file_digest, write_text
from torchmatrix._base.locations import cache_folder
from torchmatrix._base.processes import Log
from torchmatrix._stacks import indexes, lock_cache, lockfile
from torchmatrix._stacks.compiling import WHEELS_ONLY, compile_pins
from torchmatrix._stacks.lockfile import Lock, Pin
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import Target, inputs
from torchmatrix._stacks.sources import Sources
from torchmatrix._vendors import CPU

# Both the wheel's tag and its folder on the PyTorch index.
BUILD = CPU.names.build_format
# The index of a lock whose torch is a file that pip's settings point at.
LOCAL_FILES = "local"
_ASK_AGAIN_SECONDS = 24 * 3600
_DOWNLOAD_SECONDS = 60
_CHUNK_BYTES = 1024**2


def is_on_pytorch_index(stack: Stack, target: Target, sources: Sources) -> bool:
    page = indexes.torch_page(sources.url_of(BUILD))
    return bool(_location_on(page, stack, target, sources))


def from_pip_settings(stack: Stack, target: Target, sources: Sources) -> Path | None:
    """Return the wheel as a local file, if pip's find-links or one of the user's indexes offers it."""
    pages = list(sources.pip_find_links)
    for index_url in (*sources.pip_extra_indexes, sources.index_url):
        if index_url:
            pages.append(indexes.torch_page(index_url))
    for page in pages:
        location = _location_on(page, stack, target, sources)
        if location.startswith("file:"):
            return Path(unquote(urlsplit(location).path))
        if location:
            return _download(location, sources)
    return None


def _location_on(page: str, stack: Stack, target: Target, sources: Sources) -> str:
    """Return the wheel's URL on a page, or "". A remote page that lacks it is not asked again for a day."""
    refusal = cache_folder("locks") / f"no-cpu-wheel-{digest(page, stack.torch, target)}"
    is_remote = page.startswith("http")
    if is_remote and refusal.exists() and time.time() - refusal.stat().st_mtime < _ASK_AGAIN_SECONDS:
        return ""
    with contextlib.suppress(BuildError):
        for offer in indexes.offers(page, target, sources):
            if offer.version == Version(f"{stack.torch}+{BUILD}"):
                return offer.location
    if is_remote:
        refusal.touch()
    return ""


def _download(url: str, sources: Sources) -> Path:
    path = cache_folder("wheels", digest(url)) / indexes.file_name(url)
    if path.exists():
        return path
    import requests  # late, since it is slow to import and most runs fetch nothing

    partial = path.with_suffix(".part")
    try:
        with requests.get(url, stream=True, timeout=_DOWNLOAD_SECONDS, verify=sources.ca_bundle or True) as response:
            response.raise_for_status()
            with partial.open("wb") as file:
                file.writelines(response.iter_content(_CHUNK_BYTES))
    except requests.RequestException as error:
        raise indexes.no_answer(url, error) from None
    partial.replace(path)
    return path


def lock_around(
    wheel: Path, stack: Stack, target: Target, sources: Sources, log: Log, preferred: Mapping[str, str]
) -> Lock:
    """Resolve the rest of a stack around a torch wheel that is a local file, and keep the lock."""
    path = lock_cache.path_for(stack, target, sources.index_url, wheel, wheel.stat().st_mtime_ns)
    if path.is_file():
        return lockfile.read(path)
    resolved_pins = compile_pins(
        [f"torch @ {wheel.as_uri()}", *stack.requirements_beside_torch],
        target,
        sources,
        log,
        what=f"resolving {wheel.name}",
        preferred=preferred,
        options=WHEELS_ONLY,
    )
    pins = {pin.name: pin for pin in resolved_pins}
    pins["torch"] = Pin("torch", f"{stack.torch}+{BUILD}", [file_digest(wheel)], "vendor")
    header = {**inputs(stack, target), "index": LOCAL_FILES}
    write_text(path, Lock(list(pins.values()), header).render())
    return lockfile.read(path)
