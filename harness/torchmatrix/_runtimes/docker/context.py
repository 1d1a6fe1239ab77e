"""Decides what goes into an image, and so its tag. This needs no engine."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from torchmatrix._base.files import digest, file_digest
from torchmatrix._base.locations import bundled
from torchmatrix._project.layer import Layer
from torchmatrix._project.source_builds import SOURCE_SECTION
from torchmatrix._protocol import stack_builds
from torchmatrix._runtimes import package_access
from torchmatrix._runtimes.interface import Recipe
from torchmatrix._stacks.lockfile import Lock
from torchmatrix._stacks.locks import ChosenLock
from torchmatrix._stacks.sources import Sources

REPOSITORY = "torchmatrix"
_SHARED_FILES = ("scripts/*", "uv.txt")
# Where Dockerfile.project puts layer/against-stack.
_AGAINST_STACK = Path("/opt/torchmatrix/against-stack")

_Files = dict[str, Path | bytes]


@dataclass(frozen=True)
class ImagePlan:
    tag: str  # within REPOSITORY, or within a registry's
    files: Mapping[str, Path | bytes]
    build_args: Mapping[str, str]
    step: Layer = field(default_factory=Layer)  # what a project's image adds

    @property
    def image(self) -> str:
        return f"{REPOSITORY}:{self.tag}"


def plans(recipe: Recipe, sources: Sources) -> list[ImagePlan]:
    """Plan the stack's image, and then the project's images, each on top of the one before."""
    image_plans = []
    image_below = recipe.stack.image
    if recipe.chosen:
        image_plans.append(_plan_stack_image(recipe, recipe.chosen, sources))
        image_below = image_plans[-1].image
        if not recipe.layer:
            return image_plans

    has_git = recipe.chosen is None  # a stack's image has none
    for step in recipe.layer.steps():
        apt = set(step.apt)
        if not has_git and any(pin.url.startswith("git+") for pin in step.pins):
            apt.add("git")
        has_git = has_git or "git" in apt
        image_plans.append(_plan_project_image(recipe, replace(step, apt=sorted(apt)), image_below, sources))
        image_below = image_plans[-1].image
    return image_plans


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


def _plan_project_image(recipe: Recipe, step: Layer, image_below: str, sources: Sources) -> ImagePlan:
    index = ""
    if recipe.chosen:
        index = recipe.chosen.lock.index
    variables = stack_builds.variables(_AGAINST_STACK, "")
    del variables["TORCHMATRIX_STACK_PYTHON"]  # only the image knows where that is
    if step.source_pins:
        variables.update(step.arch_variables)

    files = _bundled_files(*_SHARED_FILES)
    files["Dockerfile"] = bundled("docker") / "Dockerfile.project"
    files["layer/apt.txt"] = "".join(f"{name}\n" for name in step.apt).encode()
    files["layer/sources.sh"] = step.source_script.encode()
    exports = [f"export {name}={shlex.quote(value)}\n" for name, value in variables.items()]
    files["layer/variables.sh"] = "".join(exports).encode()
    files["layer/vendor.txt"] = f"# index: {index}\n{step.requirements_file('vendor')}".encode()
    files["layer/tools.txt"] = step.requirements_file(SOURCE_SECTION, "tools").encode()
    build_args = {"STACK_IMAGE": image_below}
    tag = _tag(recipe, files, build_args)

    # These follow from the image below, so they stay out of the tag.
    for name, content in stack_builds.files(step.fixed_versions).items():
        files[f"layer/against-stack/{name}"] = content
    return ImagePlan(tag, files | _certificate_files(sources), build_args, step)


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
        files["certs/host.crt"] = package_access.certificates(sources)
    return files


def network_arguments(recipe: Recipe, sources: Sources, environment: Mapping[str, str]) -> dict[str, str]:
    """Return the build arguments that name proxies and mirrors."""
    arguments = package_access.proxy_variables(environment)
    urls = {"INDEX_URL": sources.index_url, "VENDOR_INDEX_URL": "", "APT_MIRROR": sources.apt_mirror}
    if recipe.chosen:
        urls["VENDOR_INDEX_URL"] = recipe.chosen.index_url
    # Engines keep proxy arguments out of an image's history, so the URLs travel in one. See scripts/network.sh.
    words = [f"{name}={package_access.with_netrc_login(url)}" for name, url in urls.items() if url]
    arguments["ftp_proxy"] = " ".join(words)
    return arguments
