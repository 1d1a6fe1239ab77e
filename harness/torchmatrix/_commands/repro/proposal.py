"""From a sender's environment to the stack that comes closest, with a word on how close each part is."""

import re
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from packaging.version import Version

from torchmatrix._base.text import without_credentials
from torchmatrix._commands.repro.paste import INDEX_BUILD, Environment
from torchmatrix._protocol.job import TRITON_PROVIDER
from torchmatrix._stacks.lockfile import is_fixed

EXACT, GUESSED, OUT_OF_REACH = "exact", "guessed", "out of reach"
_NIGHTLY_DAYS = 60  # the index lists no more
_GIT_PIN = re.compile(r"git\+(https://[\w./-]+)@([0-9a-f]{40})(#.*)?")
# The stack brings its own, or they are no part of what a test imports.
_NOT_COPIED = {"torch", "pip", "setuptools", "wheel", "uv", "torchmatrix", "pytest", "pytest-xdist", "python"}
_ALWAYS_SHOWN = ("triton", "xformers", "numpy")


@dataclass
class Part:
    name: str
    status: str
    why: str


@dataclass
class Proposal:
    vendor: str
    table: dict[str, Any]  # the stack's config
    parts: list[Part] = field(default_factory=list)
    pins: dict[str, str] = field(default_factory=dict)
    is_same_torch: bool = True

    def say(self, name: str, status: str, why: str) -> None:
        self.parts = [*(part for part in self.parts if part.name != name), Part(name, status, why)]


def _is_expired(version: Version, today: date) -> bool:
    try:
        return (today - date.fromisoformat(str(version.dev))).days > _NIGHTLY_DAYS
    except ValueError:
        return True


def _ngc_image(environment: Environment) -> str:
    match = re.search(r"\bnv(\d\d)\.(\d{1,2})\b", environment.torch)
    return f"nvcr.io/nvidia/pytorch:{match[1]}.{int(match[2]):02}-py3" if match else ""


def _torch(environment: Environment, proposal: Proposal, today: date, trust: bool) -> None:
    version, image = environment.version, _ngc_image(environment)
    if image and trust:
        proposal.table["image"] = image
        proposal.say("torch", EXACT, f"{environment.torch}, from NVIDIA's image {image}")
        return
    obstacle = {
        "source": "was built from source",
        "vendor": f"comes from NVIDIA's image {image}, which --trust would use" if image else "is a vendor's own build",
        "nightly": "is a nightly that the index no longer lists" if _is_expired(version, today) else "",
    }.get(environment.channel) or (f"is a build for {environment.os}" if environment.vendor == "unsupported" else "")
    is_reachable_nightly = environment.channel == "nightly" and not _is_expired(version, today)
    release = version.public if not obstacle or is_reachable_nightly else version.base_version
    build = environment.index if environment.channel == "release" or is_reachable_nightly else None
    # With no tag in pip's list it is PyPI's file, although torch itself reports a tag.
    from_pypi = (
        "+" not in environment.packages.versions.get("torch", environment.torch)
        and not environment.packages.conda_builds
    )
    tagged = (
        build
        and INDEX_BUILD.fullmatch(build)
        and (version.local or environment.backend != "cpu")
        and not (from_pypi and environment.backend == "cuda")
    )
    proposal.table["torch"] = f"{release}+{build}" if tagged else release
    proposal.is_same_torch = not obstacle
    if obstacle:
        proposal.say(
            "torch",
            OUT_OF_REACH,
            f"{environment.torch} {obstacle}. The nearest is {proposal.table['torch']} for Linux, which "
            "is not the same.",
        )
    elif "torch" in environment.packages.conda_builds:
        proposal.say("torch", GUESSED, f"{environment.torch} came from conda; this is the wheel of that release")
    elif not (version.local or environment.build):
        proposal.say("torch", GUESSED, f"{environment.torch} names no build; PyPI's is assumed")
    else:
        proposal.say("torch", EXACT, f"{environment.torch}, from {f'the {build} index' if tagged else 'PyPI'}")


def _versions(environment: Environment, proposal: Proposal) -> None:
    found, triton = environment.packages, (environment.triton or {}).get("name")
    for name, text in found.versions.items():
        label, local = "triton" if name == triton else name, Version(text).local or ""
        follows_torch = is_fixed(name) or name.startswith("torch")
        if name in _NOT_COPIED or (
            name in found.conda_builds and name not in (*_ALWAYS_SHOWN, "torchvision", "torchaudio")
        ):
            continue
        if TRITON_PROVIDER.fullmatch(name) and name != triton:
            proposal.say(
                f"{name} (stray)", OUT_OF_REACH, f"{text} stands beside {triton}, and they overwrite each other"
            )
        elif follows_torch and not proposal.is_same_torch:
            if label in _ALWAYS_SHOWN:
                proposal.say(label, OUT_OF_REACH, f"{text} belongs to their build of torch")
        elif local and name != triton and not re.match(r"cpu|xpu|cu\d+$|rocm[\d.]+$", local):
            proposal.say(label, OUT_OF_REACH, f"{text} was built from source, and no index has it")
        else:
            proposal.pins[name] = str(Version(text))
            if label in _ALWAYS_SHOWN:
                proposal.say(label, EXACT, f"{name} {text}")


def _urls(environment: Environment, proposal: Proposal, archs: list[str], trust: bool) -> None:
    for name, url in environment.packages.urls.items():
        git, shown = _GIT_PIN.fullmatch(url), without_credentials(url)[:200]
        if name == "torch" or not (git or re.fullmatch(r"https://[\w./%+-]+\.whl(#sha256=\w+)?", url)):
            if name != "torch":
                proposal.say(name, OUT_OF_REACH, f"{shown} is no wheel or commit that can be fetched from here")
        elif not trust:
            proposal.say(name, OUT_OF_REACH, f"{shown} is the sender's URL, and needs --trust")
        elif git and proposal.vendor != "cpu" and not archs:
            proposal.say(name, OUT_OF_REACH, f"{shown} must be compiled for a GPU, and this machine has none")
        else:
            key, entry = (
                ("source", {"name": name, "git": git[1], "commit": git[2], "archs": archs})
                if git
                else ("deps", f"{name} @ {url}")
            )
            proposal.table.setdefault(key, []).append(entry)
            proposal.say(name, EXACT, shown)


def propose(environment: Environment, *, archs: list[str], trust: bool, today: date) -> Proposal:
    vendor = environment.backend if environment.vendor == "unsupported" else environment.vendor
    proposal = Proposal(vendor, {"extends": vendor})
    _torch(environment, proposal, today, trust)
    if "image" in proposal.table:
        return proposal
    if environment.python:
        proposal.table["python"] = environment.python
        is_build_python = environment.format == "xformers_info"
        proposal.say(
            "python",
            GUESSED if is_build_python else EXACT,
            environment.python + ", which xformers was built with" * is_build_python,
        )
    else:
        proposal.say("python", GUESSED, "the text does not say, so the stack's own is used")
    _versions(environment, proposal)
    _urls(environment, proposal, archs, trust)
    if environment.backend != "cpu" and not any(part.name == "triton" for part in proposal.parts):
        proposal.say("triton", GUESSED, "the text does not say, so it is the one that torch requires")
    if environment.format == "collect_env" and environment.backend in ("cuda", "rocm") and not environment.xformers:
        proposal.say(
            "xformers", GUESSED, "left out: collect_env does not list it. If they use it, ask for `pip freeze` too"
        )
    if environment.vendor == "unsupported":
        proposal.say("os", OUT_OF_REACH, f"{environment.os}; stacks are Linux")
    return proposal
