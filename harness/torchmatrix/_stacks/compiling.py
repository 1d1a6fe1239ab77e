"""Pins requirements with `uv pip compile`."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import tomli_w
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from torchmatrix._base.processes import Log
from torchmatrix._stacks.lockfile import HASH, Pin
from torchmatrix._stacks.sources import Sources
from torchmatrix._stacks.target import Target
from torchmatrix._vendors import VENDORS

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
# uv would fetch the Python that it resolves for, which only the build of a source package can use.
NO_PYTHON_DOWNLOAD = "--no-python-downloads"


def compile_pins(
    requirements: Sequence[str],
    target: Target,
    sources: Sources,
    log: Log,
    *,
    what: str,
    first_index: str = "",
    vendor_index: str = "",
    from_vendor: Sequence[str] = (),
    constraints: Sequence[str] = (),
    preferred: Mapping[str, str] | None = None,
    options: Sequence[str] = (),
) -> list[Pin]:
    """Pin requirements. What `vendor_index` served is put in the vendor section.

    `first_index` goes before PyPI for every package. `from_vendor` are more requirements, which only `vendor_index`
    may serve.
    """
    env = {**SDIST_VARIABLES, "MACOSX_DEPLOYMENT_TARGET": "14.0"}
    if first_index:
        env["UV_INDEX"] = first_index
    preferred_pins = [f"{name}=={version}" for name, version in (preferred or {}).items()]
    with tempfile.TemporaryDirectory(prefix="torchmatrix-") as folder:
        input_files = [_write_lines(Path(folder, "requirements.in"), requirements)]
        if from_vendor:
            input_files.append(_write_lines(Path(folder, "pyproject.toml"), [_project(from_vendor, vendor_index)]))
        # uv warns of a constraints file that is empty.
        constraints_file = _write_lines(Path(folder, "constraints.txt"), [*constraints, "# end"])
        # uv keeps the versions that it finds in its output file, where it can.
        output_file = _write_lines(Path(folder, "pins.txt"), preferred_pins)
        arguments: list[str | Path] = ["pip", "compile", "-q", *input_files, "-c", constraints_file]
        arguments += ["-o", output_file, *options]
        arguments += ["--generate-hashes", "--emit-index-annotation", "--no-annotate", "--no-header"]
        arguments += ["--python-version", target.python, "--python-platform", target.uv_platform]
        sources.run_uv(arguments, what, log, env)
        return _read_pins(output_file.read_text(encoding="utf-8"), vendor_index)


def _project(requirements: Sequence[str], index_url: str) -> str:
    """Write a pyproject.toml that takes its requirements from one index. uv has no flag that says so."""
    index = {"name": "vendor", "url": index_url, "explicit": True}
    sources = {Requirement(text).name: {"index": "vendor"} for text in requirements}
    project = {"name": "the-stack", "version": "0", "dependencies": list(requirements)}
    return tomli_w.dumps({"project": project, "tool": {"uv": {"index": [index], "sources": sources}}})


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
