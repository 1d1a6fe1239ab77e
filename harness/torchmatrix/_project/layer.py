"""Resolves a project's requirements around a stack, which they can never change."""

import shlex
import tempfile
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchmatrix._base.errors import BuildError
from torchmatrix._base.files import digest
from torchmatrix._base.processes import Log
from torchmatrix._project import kept
from torchmatrix._project.kept import forget_resolved as forget_resolved
from torchmatrix._protocol.job import TRITON_PROVIDER
from torchmatrix._stacks.lockfile import Pin, is_fixed
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import Target, compile_pins
from torchmatrix._stacks.sources import Sources

AGENT_REQUIREMENTS = ("pytest>=8", "pytest-xdist>=3.6")
# Compiled against one build of torch, so they must come from the same index as it.
_COMPANIONS = {"torchvision", "torchaudio", "torchcodec"}


@dataclass(frozen=True)
class Layer:
    """What is added on top of a stack."""

    pins: Sequence[Pin] = ()
    apt: Sequence[str] = ()
    source_script: str = ""

    def __bool__(self) -> bool:
        return bool(self.pins or self.apt or self.source_script)

    @property
    def digest(self) -> str:
        return digest(sorted(map(str, self.pins)), sorted(self.apt), self.source_script)


def source_script(stack: Stack) -> str:
    """Shell commands that build the stack's git pins against its own torch, with `uv` and `python3` from PATH."""
    lines = []
    for source in stack.sources:
        variables = {**(stack.vendor.arch_variables(source.archs) if source.archs else {}), **source.env}
        command = ["env", *(f"{name}={value}" for name, value in variables.items()), "uv", "pip", "install"]
        command += ["--no-deps", "--no-build-isolation", "--compile-bytecode", "--python", "python3"]
        lines.append(shlex.join([*command, f"{source.name} @ git+{source.git}@{source.commit}"]) + "\n")
    return "".join(lines)


def _satisfied(text: str, installed: Mapping[str, str]) -> bool:
    requirement = Requirement(text)
    version = installed.get(canonicalize_name(requirement.name))
    if version is None or requirement.extras or requirement.url:
        return False
    return requirement.specifier.contains(version, prereleases=True)


def _fixed(installed: Mapping[str, str]) -> dict[str, str]:
    fixed = {name: version for name, version in installed.items() if is_fixed(name) or name in _COMPANIONS}
    for name in filter(TRITON_PROVIDER.fullmatch, list(fixed)):
        fixed.setdefault("triton", fixed[name])  # a vendor's triton is triton
    return fixed


def _write_stand_ins(folder: Path, fixed: Mapping[str, str]) -> None:
    """An index of empty wheels for what the stack has. The resolver then sees conflicts, and downloads none of it."""
    for name, version in fixed.items():
        stem = f"{name.replace('-', '_')}-{Version(version)}"
        wheel = folder / name / f"{stem}-py3-none-any.whl"
        wheel.parent.mkdir()
        with zipfile.ZipFile(wheel, "w") as archive:
            archive.writestr(f"{stem}.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
            archive.writestr(f"{stem}.dist-info/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any\n")
            archive.writestr(f"{stem}.dist-info/RECORD", "")
        wheel.with_name("index.html").write_text(f'<a href="{wheel.name}">{wheel.name}</a>', encoding="utf-8")


def resolve_pins(
    requirements: Sequence[str],
    installed: Mapping[str, str],
    stack: Stack,
    target: Target,
    vendor_index: str,
    sources: Sources,
    log: Log,
    *,
    project_root: Path | None = None,
) -> list[Pin]:
    """What must be installed on top of `installed`. The answer is kept, so that a run needs no network."""
    fixed = _fixed(installed)
    from_git = sorted(source.name for source in stack.sources)
    requirements = [text for text in (*requirements, *AGENT_REQUIREMENTS) if Requirement(text).name not in from_git]
    if all(_satisfied(text, {**installed, **fixed}) for text in requirements):
        return []
    for requirement in map(Requirement, requirements):
        name = canonicalize_name(requirement.name)
        if name in fixed and (requirement.url or not requirement.specifier.contains(fixed[name], prereleases=True)):
            raise BuildError(
                f"the project requires `{requirement}`, and stack {stack.name} has {name} {fixed[name]}. "
                "A project never changes a stack: loosen the requirement, or pick another release with --torch."
            )
    key = digest(requirements, installed, target, vendor_index, sources.index_url)
    kept_pins = kept.load(project_root, key)
    if kept_pins is not None:
        return kept_pins
    with tempfile.TemporaryDirectory(prefix="torchmatrix-") as folder:
        _write_stand_ins(Path(folder), fixed)

        def attempt(index: str) -> list[Pin]:
            return compile_pins(
                requirements,
                target,
                sources,
                log,
                what=f"fitting the project's requirements to stack {stack.name} (torch {fixed.get('torch')})",
                first_index=Path(folder).as_uri(),
                vendor_index=index,
                constraints=[f"{name}=={version}" for name, version in fixed.items()],
                preferred={name: version for name, version in installed.items() if name not in fixed},
                options=["--index-strategy", "unsafe-first-match"] if index else [],
            )

        needs_vendor = any(
            canonicalize_name(Requirement(text).name) in _COMPANIONS - set(fixed) for text in requirements
        )
        pins = attempt(vendor_index if needs_vendor else "")
        if vendor_index and not needs_vendor and any(pin.name in _COMPANIONS - set(fixed) for pin in pins):
            pins = attempt(vendor_index)
    pins = [pin for pin in pins if pin.name not in {*fixed, *from_git} and installed.get(pin.name) != pin.version]
    for pin in pins:
        if pin.name in _COMPANIONS and vendor_index and pin.section != "vendor":
            raise BuildError(f"the index of stack {stack.name} has no {pin.name} that fits. Pick another release.")
    kept.save(project_root, key, pins)
    return pins
