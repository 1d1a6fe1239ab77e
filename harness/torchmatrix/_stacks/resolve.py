"""Makes locks with uv."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchmatrix._base.processes import Log
from torchmatrix._base.text import without_credentials
from torchmatrix._stacks.lockfile import Lock, Pin, check_flavour, is_fixed
from torchmatrix._stacks.model import PYPI, Stack
from torchmatrix._stacks.sources import Sources

# ROCm's meta package exists only as an sdist. It is told a target so that it does not look for a GPU.
WHEELS_ONLY = ("--only-binary", ":all:", "--no-binary", "rocm")
SDIST_VARIABLES = {"ROCM_SDK_TARGET_FAMILY": "gfx1100"}
_PLATFORMS = {
    "linux-x86_64": "x86_64-manylinux_2_36",
    "linux-aarch64": "aarch64-manylinux_2_36",
    "darwin-arm64": "aarch64-apple-darwin",
}
SHIPPED_PLATFORM = "linux-x86_64"


@dataclass(frozen=True)
class Target:
    python: str
    platform: str = SHIPPED_PLATFORM


def compile_pins(
    requirements: Sequence[str],
    target: Target,
    sources: Sources,
    log: Log,
    *,
    what: str,
    vendor_index: str = "",
    first_index: str = "",
    constraints: Sequence[str] = (),
    preferred: Mapping[str, str] | None = None,
    options: Sequence[str] = (),
) -> list[Pin]:
    """What `vendor_index` served is put in the vendor section."""
    with tempfile.TemporaryDirectory(prefix="torchmatrix-") as name:
        wanted, limits, result = (Path(name, file) for file in ("requirements.in", "constraints.txt", "pins.txt"))
        wanted.write_text("\n".join(requirements), encoding="utf-8")
        limits.write_text("\n".join([*constraints, "# end"]), encoding="utf-8")
        # uv keeps the versions that it finds in its output file, where it can.
        result.write_text("".join(f"{key}=={value}\n" for key, value in (preferred or {}).items()), encoding="utf-8")
        arguments: list[str | Path] = ["pip", "compile", "-q", wanted, "-c", limits, "-o", result, *options]
        arguments += ["--generate-hashes", "--emit-index-annotation", "--no-annotate", "--no-header"]
        arguments += ["--python-version", target.python, "--python-platform", _PLATFORMS.get(target.platform, "linux")]
        indexes = " ".join(filter(None, (first_index, vendor_index)))
        env = {**SDIST_VARIABLES, "MACOSX_DEPLOYMENT_TARGET": "14.0", **({"UV_INDEX": indexes} if indexes else {})}
        sources.run_uv(arguments, what, log, env)
        return _read_pins(result.read_text(encoding="utf-8"), vendor_index)


def _location(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", url).rstrip("/")


def _read_pins(text: str, vendor_index: str) -> list[Pin]:
    pins = []
    for block in re.split(r"\n(?=\w)", text.strip()):
        if match := re.match(r"([\w.-]+)(?:==(\S+)| @ (\S+))", block):
            origin = re.search(r"# from (\S+)", block)
            is_vendors = origin is not None and _location(origin[1]) == _location(vendor_index)
            hashes = re.findall(r"--hash=sha256:(\w+)", block)
            name = canonicalize_name(match[1])
            pins.append(Pin(name, match[2] or "", hashes, "vendor" if is_vendors else "tools", match[3] or ""))
    return pins


def inputs(stack: Stack, target: Target) -> dict[str, str]:
    """What a lock was made from. A lock serves any stack with the same inputs."""
    return {
        "requires": without_credentials("; ".join(stack.requirements)),
        "index": without_credentials(stack.index),
        "python": target.python,
        "platform": target.platform,
    }


def in_sections(pins: Sequence[Pin], stack: Stack) -> list[Pin]:
    """torch's own wheels get a section, and so an image layer, that stacks of one release share."""
    added = {canonicalize_name(Requirement(text).name) for text in stack.packages}

    def is_torchs(pin: Pin) -> bool:
        return pin.name == "setuptools" or (is_fixed(pin.name) and pin.name not in added)  # setuptools builds `rocm`

    return [replace(pin, section="torch") if pin.section == "tools" and is_torchs(pin) else pin for pin in pins]


def resolve(
    stack: Stack, target: Target, sources: Sources, log: Log, preferred: Mapping[str, str] | None = None
) -> Lock:
    pins = compile_pins(
        stack.requirements,
        target,
        sources,
        log,
        what=f"resolving torch {stack.torch} for {stack.name} on Python {target.python}",
        vendor_index="" if stack.index == PYPI else sources.url_of(stack.index),
        preferred=preferred,
        options=[*WHEELS_ONLY, *(["--prerelease", "allow"] if stack.is_nightly else [])],
    )
    lock = Lock(in_sections(pins, stack), {**inputs(stack, target), "origin": "Resolved by uv."})
    check_flavour(lock, stack.vendor.backend, stack.torch)
    return lock
