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
from torchmatrix._stacks.lockfile import HASH, Lock, Pin, check_flavour
from torchmatrix._stacks.model import PYPI, Stack
from torchmatrix._stacks.sources import Sources
from torchmatrix._vendors import VENDORS, is_part_of_torch

SHIPPED_PLATFORM = "linux-x86_64"
_UV_PLATFORMS = {
    "linux-x86_64": "x86_64-manylinux_2_36",
    "linux-aarch64": "aarch64-manylinux_2_36",
    "darwin-arm64": "aarch64-apple-darwin",
}
_REQUIREMENT = re.compile(r"(?P<name>[\w.-]+)(?:==(?P<version>\S+)| @ (?P<url>\S+))")


def _wheels_only_options() -> tuple[str, ...]:
    options = ["--only-binary", ":all:"]
    for vendor in VENDORS.values():
        for package in vendor.names.sdist_packages:
            options += ["--no-binary", package]
    return tuple(options)


def _sdist_variables() -> dict[str, str]:
    variables: dict[str, str] = {}
    for vendor in VENDORS.values():
        variables.update(vendor.names.sdist_variables)
    return variables


# uv's options for building nothing but the vendors' packages that have no wheel, and what those builds need.
WHEELS_ONLY = _wheels_only_options()
SDIST_VARIABLES = _sdist_variables()


@dataclass(frozen=True)
class Target:
    """The Python and the platform that a lock is resolved for."""

    python: str
    platform: str = SHIPPED_PLATFORM


def resolve(
    stack: Stack, target: Target, sources: Sources, log: Log, preferred: Mapping[str, str] | None = None
) -> Lock:
    """Resolve a stack's lock, keeping the `preferred` versions where they fit."""
    vendor_index = ""
    if stack.index != PYPI:
        vendor_index = sources.url_of(stack.index)
    options = list(WHEELS_ONLY)
    if stack.is_nightly:
        options += ["--prerelease", "allow"]
    pins = compile_pins(
        stack.requirements,
        target,
        sources,
        log,
        what=f"resolving torch {stack.torch} for {stack.name} on Python {target.python}",
        vendor_index=vendor_index,
        preferred=preferred,
        options=options,
    )
    lock = Lock(in_sections(pins, stack), {**inputs(stack, target), "origin": "Resolved by uv."})
    check_flavour(lock, stack.vendor.backend, stack.torch)
    return lock


def inputs(stack: Stack, target: Target) -> dict[str, str]:
    """Return what a stack's lock is made from. A lock serves any stack with the same inputs."""
    return {
        "requires": without_credentials("; ".join(stack.requirements)),
        "index": without_credentials(stack.index),
        "python": target.python,
        "platform": target.platform,
    }


def in_sections(pins: Sequence[Pin], stack: Stack) -> list[Pin]:
    """Move torch's own wheels into the `torch` section, whose image layer the stacks of one release share."""
    added_by_stack = {canonicalize_name(Requirement(text).name) for text in stack.packages}
    sorted_pins = []
    for pin in pins:
        comes_with_torch = is_part_of_torch(pin.name) and pin.name not in added_by_stack
        # The vendor section, which is installed next, may have an sdist that needs setuptools.
        if pin.section == "tools" and (comes_with_torch or pin.name == "setuptools"):
            sorted_pins.append(replace(pin, section="torch"))
        else:
            sorted_pins.append(pin)
    return sorted_pins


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
    """Pin requirements with `uv pip compile`. What `vendor_index` served is put in the vendor section."""
    env = {**SDIST_VARIABLES, "MACOSX_DEPLOYMENT_TARGET": "14.0"}
    if first_index or vendor_index:
        env["UV_INDEX"] = f"{first_index} {vendor_index}".strip()
    preferred_pins = [f"{name}=={version}" for name, version in (preferred or {}).items()]
    with tempfile.TemporaryDirectory(prefix="torchmatrix-") as folder:
        requirements_file = _write_lines(Path(folder, "requirements.in"), requirements)
        # uv warns of a constraints file that is empty.
        constraints_file = _write_lines(Path(folder, "constraints.txt"), [*constraints, "# end"])
        # uv keeps the versions that it finds in its output file, where it can.
        output_file = _write_lines(Path(folder, "pins.txt"), preferred_pins)
        arguments: list[str | Path] = ["pip", "compile", "-q", requirements_file, "-c", constraints_file]
        arguments += ["-o", output_file, *options]
        arguments += ["--generate-hashes", "--emit-index-annotation", "--no-annotate", "--no-header"]
        arguments += ["--python-version", target.python]
        arguments += ["--python-platform", _UV_PLATFORMS.get(target.platform, "linux")]
        sources.run_uv(arguments, what, log, env)
        return _read_pins(output_file.read_text(encoding="utf-8"), vendor_index)


def _write_lines(path: Path, lines: Sequence[str]) -> Path:
    path.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return path


def _read_pins(text: str, vendor_index: str) -> list[Pin]:
    """Read uv's output, in which a requirement's hashes and index are indented below it."""
    pins = []
    for block in re.split(r"\n(?=\w)", text.strip()):
        requirement = _REQUIREMENT.match(block)
        if not requirement:
            continue
        section = "tools"
        origin = re.search(r"# from (?P<index>\S+)", block)
        if origin and _without_login(origin["index"]) == _without_login(vendor_index):
            section = "vendor"
        name = canonicalize_name(requirement["name"])
        pins.append(Pin(name, requirement["version"] or "", HASH.findall(block), section, requirement["url"] or ""))
    return pins


def _without_login(url: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", url).rstrip("/")
