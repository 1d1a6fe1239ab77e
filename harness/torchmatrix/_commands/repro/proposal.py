"""Proposes the stack that comes closest to a sender's environment, and says how close each part is."""

import re
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from packaging.version import Version

from torchmatrix._base.text import without_credentials
from torchmatrix._commands.repro.packages import wheel_name
from torchmatrix._commands.repro.paste import formats
from torchmatrix._commands.repro.paste.environment import INDEX_BUILD, UNSUPPORTED, Environment
from torchmatrix._vendors import CPU, VENDORS, is_part_of_torch, is_triton
from torchmatrix._vendors.vocabulary import ReadyImage

EXACT = "exact"
GUESSED = "guessed"
OUT_OF_REACH = "out of reach"

_NIGHTLY_DAYS = 60  # the index lists no more
_GIT_URL = re.compile(r"git\+(?P<repository>https://[\w./-]+)@(?P<commit>[0-9a-f]{40})(#.*)?")
_WHEEL_URL = re.compile(r"https://[\w./%+-]+\.whl(#sha256=\w+)?")
_INDEX_URL = re.compile(r"https://(download(-r2)?\.pytorch\.org|files\.pythonhosted\.org)/")
_LONGEST_URL = 200
# The stack brings its own, or they are no part of what a test imports.
_NOT_COPIED = {"torch", "pip", "setuptools", "wheel", "uv", "torchmatrix", "pytest", "pytest-xdist", "python"}
_ALWAYS_SHOWN = {"triton", "xformers", "numpy"}
# conda's other packages are mostly system libraries, whose names mean something else on PyPI.
_COPIED_FROM_CONDA = {*_ALWAYS_SHOWN, "torchvision", "torchaudio"}


@dataclass
class Part:
    """How close one part of the proposed stack comes to the sender's."""

    name: str
    status: str  # EXACT, GUESSED or OUT_OF_REACH
    why: str


@dataclass
class Proposal:
    vendor: str
    table: dict[str, Any]  # the stack's config
    parts: list[Part] = field(default_factory=list)
    pins: dict[str, str] = field(default_factory=dict)
    is_same_torch: bool = True

    def say(self, name: str, status: str, why: str) -> None:
        """Record how close a part comes, in place of what was said of it before."""
        self.parts = [part for part in self.parts if part.name != name]
        self.parts.append(Part(name, status, why))


def propose(environment: Environment, *, archs: list[str], trust: bool, today: date) -> Proposal:
    """Propose a stack. `archs` are this machine's GPUs, and `trust` allows the sender's URLs and images."""
    vendor = environment.vendor
    if vendor == UNSUPPORTED:
        vendor = environment.built_for.name
    proposal = Proposal(vendor, {"extends": vendor})
    image = _ready_image(environment)
    if image and trust:
        proposal.table["image"] = image.reference
        proposal.say("torch", EXACT, f"{environment.torch}, from {image.maker}'s image {image.reference}")
        return proposal
    _propose_torch(environment, proposal, today)
    _propose_python(environment, proposal)
    for name in environment.packages.versions:
        if _is_copied(name, environment) and not _is_taken_by_url(name, environment, trust):
            _propose_version(name, environment, proposal)
    for name, url in environment.packages.urls.items():
        if name != "torch" and _is_taken_by_url(name, environment, trust):
            _propose_url(name, url, proposal, archs, trust)
    _say_what_is_missing(environment, proposal)
    return proposal


def _ready_image(environment: Environment) -> ReadyImage | None:
    for vendor in VENDORS.values():
        find_image = vendor.names.paste.ready_image
        if find_image and (image := find_image(environment.torch)):
            return image
    return None


def _is_on_an_index(environment: Environment, today: date) -> bool:
    """Tell whether the sender's torch is a release, or a nightly that is young enough to be listed."""
    if environment.channel != "nightly":
        return environment.channel == "release"
    try:
        built_on = date.fromisoformat(str(environment.version.dev))
    except ValueError:
        return False
    return (today - built_on).days <= _NIGHTLY_DAYS


def _obstacle(environment: Environment, today: date) -> str:
    """Say why the sender's own torch cannot be had, or return "" if it can."""
    if environment.channel == "source":
        return "was built from source"
    if environment.channel == "vendor":
        if image := _ready_image(environment):
            return f"comes from {image.maker}'s image {image.reference}, which --trust would use"
        return "is a vendor's own build"
    if not _is_on_an_index(environment, today):
        return "is a nightly that the index no longer lists"
    if environment.vendor == UNSUPPORTED:
        return f"is a build for {environment.os}"
    return ""


def _index_folder(environment: Environment) -> str:
    """Return the folder of the PyTorch index to take torch from, or "" for the stack's usual source."""
    build = environment.index
    if not build or not INDEX_BUILD.fullmatch(build):
        return ""
    if environment.built_for is CPU and not environment.version.local:
        return ""
    # With no tag in pip's list it is PyPI's file, although torch itself reports a tag.
    listed_version = environment.packages.versions.get("torch", environment.torch)
    is_pypi_file = "+" not in listed_version and not environment.packages.conda_builds
    if is_pypi_file and environment.built_for.names.is_on_pypi:
        return ""
    return build


def _propose_torch(environment: Environment, proposal: Proposal, today: date) -> None:
    nearest = environment.version.base_version
    origin = "PyPI"
    if _is_on_an_index(environment, today):
        nearest = environment.version.public
        if folder := _index_folder(environment):
            nearest += f"+{folder}"
            origin = f"the {folder} index"
    proposal.table["torch"] = nearest

    theirs = environment.torch
    if obstacle := _obstacle(environment, today):
        proposal.is_same_torch = False
        why = f"{theirs} {obstacle}. The nearest is {nearest} for Linux, which is not the same."
        proposal.say("torch", OUT_OF_REACH, why)
    elif "torch" in environment.packages.conda_builds:
        proposal.say("torch", GUESSED, f"{theirs} came from conda; this is the wheel of that release")
    elif _is_from_elsewhere("torch", environment):
        proposal.say("torch", GUESSED, f"{theirs}, from {origin}; theirs is a file from elsewhere")
    elif not environment.version.local and not environment.build:
        proposal.say("torch", GUESSED, f"{theirs} names no build; PyPI's is assumed")
    else:
        proposal.say("torch", EXACT, f"{theirs}, from {origin}")


def _propose_python(environment: Environment, proposal: Proposal) -> None:
    if not environment.python:
        proposal.say("python", GUESSED, "the text does not say, so the stack's own is used")
        return
    proposal.table["python"] = environment.python
    if environment.format == formats.XFORMERS_INFO.name:
        proposal.say("python", GUESSED, f"{environment.python}, which xformers was built with")
    else:
        proposal.say("python", EXACT, environment.python)


def _is_copied(name: str, environment: Environment) -> bool:
    if name in environment.packages.conda_builds:
        return name in _COPIED_FROM_CONDA
    return name not in _NOT_COPIED


def _is_from_elsewhere(name: str, environment: Environment) -> bool:
    """Tell whether the sender installed a package from a URL that is on neither PyPI nor the PyTorch index."""
    return name in environment.packages.urls and not _INDEX_URL.match(environment.packages.urls[name])


def _is_taken_by_url(name: str, environment: Environment, trust: bool) -> bool:
    """Tell whether only its URL can give a package. A wheel whose URL is not used is looked for by its version."""
    url = environment.packages.urls.get(name, "")
    if not url:
        return False
    if name not in environment.packages.versions or not wheel_name(url):
        return True
    if is_part_of_torch(name) and environment.channel == "vendor":  # it belongs to a torch that cannot be had
        return False
    is_usable = trust and environment.vendor != UNSUPPORTED and _WHEEL_URL.fullmatch(url) is not None
    return is_usable and _is_from_elsewhere(name, environment)


def _has_tag_of_no_index(version: Version) -> bool:
    """Tell whether a version has a local tag that no vendor's folder on the PyTorch index uses."""
    if not version.local:
        return False
    for vendor in VENDORS.values():
        pattern = vendor.names.package_build or vendor.names.build_prefix
        if pattern and re.match(pattern, version.local):
            return False
    return True


def _propose_version(name: str, environment: Environment, proposal: Proposal) -> None:
    """Pin one of the sender's packages, or say why it cannot be had."""
    version = environment.packages.versions[name]
    part = name
    if is_triton(name):
        if name != environment.triton_name:
            why = f"{version} stands beside {environment.triton_name}, and they overwrite each other"
            proposal.say(f"{name} (stray)", OUT_OF_REACH, why)
            return
        part = "triton"
    follows_torch = is_part_of_torch(name) or name.startswith("torch")
    if follows_torch and not proposal.is_same_torch:
        if part in _ALWAYS_SHOWN:
            proposal.say(part, OUT_OF_REACH, f"{version} belongs to their build of torch")
    elif part != "triton" and _has_tag_of_no_index(Version(version)):  # a nightly's triton is tagged with its commit
        proposal.say(part, OUT_OF_REACH, f"{version} was built from source, and no index has it")
    else:
        proposal.pins[name] = str(Version(version))
        if _is_from_elsewhere(name, environment):
            proposal.say(part, GUESSED, f"{name} {version} from an index; theirs is a file from elsewhere")
        elif name in environment.packages.conda_builds:
            proposal.say(part, GUESSED, f"{name} {version} came from conda; this is the wheel of that release")
        elif part in _ALWAYS_SHOWN:
            proposal.say(part, EXACT, f"{name} {version}")


def _propose_url(name: str, url: str, proposal: Proposal, archs: list[str], trust: bool) -> None:
    """Take a package from the URL that the sender installed it from, or say why not."""
    git = _GIT_URL.fullmatch(url)
    shown_url = without_credentials(url)[:_LONGEST_URL]
    if not git and not _WHEEL_URL.fullmatch(url):
        proposal.say(name, OUT_OF_REACH, f"{shown_url} is no wheel or commit that can be fetched from here")
    elif not trust:
        proposal.say(name, OUT_OF_REACH, f"{shown_url} is the sender's URL, and needs --trust")
    elif not git:
        proposal.table.setdefault("deps", []).append(f"{name} @ {url}")
        proposal.say(name, EXACT, shown_url)
    elif proposal.vendor != CPU.name and not archs:
        proposal.say(name, OUT_OF_REACH, f"{shown_url} must be compiled for a GPU, and this machine has none")
    else:
        source = {"name": name, "git": git["repository"], "commit": git["commit"], "archs": archs}
        proposal.table.setdefault("source", []).append(source)
        proposal.say(name, EXACT, shown_url)


def _say_what_is_missing(environment: Environment, proposal: Proposal) -> None:
    vendor = environment.built_for
    if vendor is not CPU and not any(part.name == "triton" for part in proposal.parts):
        proposal.say("triton", GUESSED, "the text does not say, so it is the one that torch requires")
    if environment.format == formats.COLLECT_ENV.name and vendor.names.has_xformers and not environment.xformers:
        why = "left out: collect_env does not list it. If they use it, ask for `pip freeze` too"
        proposal.say("xformers", GUESSED, why)
