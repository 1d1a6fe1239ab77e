"""Decides what goes into an image, and so its tag. This needs no engine."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlsplit

from torchmatrix._base.files import digest, file_digest
from torchmatrix._base.locations import bundled
from torchmatrix._base.text import read_text
from torchmatrix._runtimes.interface import Recipe
from torchmatrix._stacks.lockfile import Lock
from torchmatrix._stacks.locks import ChosenLock
from torchmatrix._stacks.sources import Sources

REPOSITORY = "torchmatrix"
_SHARED_FILES = ("scripts/*", "uv.txt")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")

_Files = dict[str, Path | bytes]


@dataclass(frozen=True)
class ImagePlan:
    tag: str  # within REPOSITORY, or within a registry's
    files: Mapping[str, Path | bytes]
    build_args: Mapping[str, str]

    @property
    def image(self) -> str:
        return f"{REPOSITORY}:{self.tag}"


def plans(recipe: Recipe, sources: Sources) -> list[ImagePlan]:
    """Plan the stack's image, and then the project's on top of it, if the project adds anything."""
    if recipe.chosen is None:
        return [_plan_project_image(recipe, recipe.stack.image, sources)]
    stack_plan = _plan_stack_image(recipe, recipe.chosen, sources)
    if not recipe.layer:
        return [stack_plan]
    return [stack_plan, _plan_project_image(recipe, stack_plan.image, sources)]


def _plan_stack_image(recipe: Recipe, chosen: ChosenLock, sources: Sources) -> ImagePlan:
    files = _bundled_files(*_SHARED_FILES, "Dockerfile", "system/*", "wheels/README")
    files["lock.txt"] = Lock(chosen.lock.pins, {"index": chosen.lock.index}).render().encode()
    build_args = {
        "BASE_IMAGE": recipe.stack.base_image,
        "PYTHON": recipe.python,
        "LOCK": "lock.txt",
        **recipe.stack.build_args,
    }
    tag = _tag(recipe, files, build_args)

    # These stay out of the tag: certificates change no wheel, and the lock has the wheel's hash.
    files |= _certificate_files(sources)
    if chosen.wheel_file:
        files[f"wheels/{chosen.wheel_file.name}"] = chosen.wheel_file
    return ImagePlan(tag, files, build_args)


def _plan_project_image(recipe: Recipe, stack_image: str, sources: Sources) -> ImagePlan:
    layer = recipe.layer
    pins = Lock(layer.pins)
    index = ""
    if recipe.chosen:
        index = recipe.chosen.lock.index
    apt = list(layer.apt)
    needs_git = any(pin.url.startswith("git+") for pin in layer.pins)
    if needs_git and recipe.chosen and "git" not in apt:  # a stack's image has no git
        apt.append("git")

    files = _bundled_files(*_SHARED_FILES)
    files["Dockerfile"] = bundled("docker") / "Dockerfile.project"
    files["layer/apt.txt"] = "".join(f"{name}\n" for name in sorted(apt)).encode()
    files["layer/sources.sh"] = layer.source_script.encode()
    files["layer/vendor.txt"] = f"# index: {index}\n{pins.section('vendor')}".encode()
    files["layer/tools.txt"] = pins.section("tools").encode()
    build_args = {"STACK_IMAGE": stack_image}
    tag = _tag(recipe, files, build_args)
    return ImagePlan(tag, files | _certificate_files(sources), build_args)


def _tag(recipe: Recipe, files: _Files, build_args: Mapping[str, str]) -> str:
    contents = {}
    for name, content in files.items():
        if isinstance(content, Path):
            contents[name] = file_digest(content)
        else:
            contents[name] = content.decode()
    label = recipe.stack.torch
    if recipe.stack.image:
        label = "image"
    return f"{recipe.stack.vendor.name}-{label}-{digest(contents, build_args)}"


def _bundled_files(*patterns: str) -> _Files:
    folder = bundled("docker")
    files: _Files = {}
    for pattern in patterns:
        for path in sorted(folder.glob(pattern)):
            files[path.relative_to(folder).as_posix()] = path
    return files


def _certificate_files(sources: Sources) -> _Files:
    files: _Files = {"certs/README": b""}
    if sources.ca_bundle:
        # A bundle may hold a private key too, which must not enter a layer.
        certificates = _CERTIFICATE.findall(read_text(Path(sources.ca_bundle)))
        files["certs/host.crt"] = "".join(f"{certificate}\n" for certificate in certificates).encode()
    return files


def network_arguments(recipe: Recipe, sources: Sources, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the build arguments that name proxies and mirrors."""
    arguments = {}
    for name in ("http_proxy", "https_proxy", "no_proxy"):
        value = environment.get(name) or environment.get(name.upper())
        if value:
            arguments[name] = value
            arguments[name.upper()] = value

    urls = {"INDEX_URL": sources.index_url, "VENDOR_INDEX_URL": "", "APT_MIRROR": sources.apt_mirror}
    if recipe.chosen:
        urls["VENDOR_INDEX_URL"] = recipe.chosen.index_url
    # Engines keep proxy arguments out of an image's history, so the URLs travel in one. See scripts/network.sh.
    arguments["ftp_proxy"] = " ".join(f"{name}={_with_netrc_login(url)}" for name, url in urls.items() if url)
    return arguments


def _with_netrc_login(url: str) -> str:
    from requests.utils import get_netrc_auth  # slow to import, and only a build needs it

    login = get_netrc_auth(url)
    if login is None or "@" in urlsplit(url).netloc:
        return url
    user, password = login
    return url.replace("://", f"://{quote(user, safe='')}:{quote(password, safe='')}@", 1)
