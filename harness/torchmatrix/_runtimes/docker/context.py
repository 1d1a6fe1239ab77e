"""What goes into an image, and so its tag. This needs no engine."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit

import requests.utils

from torchmatrix._base.files import bundled, digest, file_digest
from torchmatrix._base.text import read_text
from torchmatrix._runtimes.interface import Recipe
from torchmatrix._runtimes.staging import Files
from torchmatrix._stacks.lockfile import Lock
from torchmatrix._stacks.sources import Sources

REPOSITORY = "torchmatrix"


@dataclass(frozen=True)
class ImagePlan:
    tag: str  # within REPOSITORY, or within a registry's
    files: Files
    build_args: Mapping[str, str]


def _from_docker_folder(*patterns: str) -> dict[str, Path | bytes]:
    folder = bundled("docker")
    return {path.relative_to(folder).as_posix(): path for pattern in patterns for path in sorted(folder.glob(pattern))}


def _plan(recipe: Recipe, files: Files, build_args: Mapping[str, str], untagged: Files) -> ImagePlan:
    contents = {name: file_digest(item) if isinstance(item, Path) else item.decode() for name, item in files.items()}
    label = "image" if recipe.stack.image else recipe.stack.torch
    return ImagePlan(
        f"{recipe.stack.vendor.name}-{label}-{digest(contents, build_args)}", {**files, **untagged}, build_args
    )


def plans(recipe: Recipe, sources: Sources) -> list[ImagePlan]:
    """The stack's image, then the project's on top. Mirrors and certificates change no wheel, so they change no tag."""
    certificates = {
        "certs/README": b"",
        **({"certs/host.crt": _certificates(sources.ca_bundle)} if sources.ca_bundle else {}),
    }
    shared = _from_docker_folder("scripts/*", "uv.txt")
    found = []
    if recipe.chosen is not None:
        lock, wheel = recipe.chosen.lock, recipe.chosen.wheel_file
        files = {**shared, **_from_docker_folder("Dockerfile", "system/*", "wheels/README")}
        files["lock.txt"] = Lock(lock.pins, {"index": lock.index}).render().encode()
        arguments = {
            "BASE_IMAGE": recipe.stack.base_image,
            "PYTHON": recipe.python,
            "LOCK": "lock.txt",
            **recipe.stack.build_args,
        }
        found.append(
            _plan(recipe, files, arguments, {**certificates, **({f"wheels/{wheel.name}": wheel} if wheel else {})})
        )
    if recipe.layer or not found:
        pins = Lock(recipe.layer.pins)
        index = recipe.chosen.lock.index if recipe.chosen else ""
        files = {
            **shared,
            "Dockerfile": bundled("docker") / "Dockerfile.project",
            "layer/apt.txt": "".join(f"{name}\n" for name in sorted(recipe.layer.apt)).encode(),
            "layer/sources.sh": recipe.layer.source_script.encode(),
            "layer/vendor.txt": f"# index: {index}\n{pins.section('vendor')}".encode(),
            "layer/tools.txt": pins.section("tools").encode(),
        }
        below = f"{REPOSITORY}:{found[0].tag}" if found else recipe.stack.image
        found.append(_plan(recipe, files, {"STACK_IMAGE": below}, certificates))
    return found


def _certificates(bundle: str) -> bytes:
    """A bundle may hold a private key too, which must not enter a layer."""
    text = read_text(Path(bundle))
    return "".join(
        f"{block}\n" for block in re.findall(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", text)
    ).encode()


def _with_netrc(url: str) -> str:
    login = requests.utils.get_netrc_auth(url)
    if login is None or "@" in urlsplit(url).netloc:
        return url
    return url.replace("://", f"://{quote(login[0], safe='')}:{quote(login[1], safe='')}@", 1)


def network_arguments(recipe: Recipe, sources: Sources, environment: Mapping[str, str]) -> dict[str, str]:
    """Engines keep proxy arguments out of an image's history, so the URLs ride in one. See scripts/network.sh."""
    urls = {
        "INDEX_URL": sources.index_url,
        "VENDOR_INDEX_URL": recipe.chosen.index_url if recipe.chosen else "",
        "APT_MIRROR": sources.apt_mirror,
    }
    proxies = {
        spelling: value
        for name in ("http_proxy", "https_proxy", "no_proxy")
        if (value := environment.get(name) or environment.get(name.upper()))
        for spelling in (name, name.upper())
    }
    return {**proxies, "ftp_proxy": " ".join(f"{name}={_with_netrc(url)}" for name, url in urls.items() if url)}
