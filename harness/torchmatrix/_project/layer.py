"""What is added on top of a stack, and the steps in which it is built."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from torchmatrix._base.files import digest
from torchmatrix._base.text import plural, without_credentials
from torchmatrix._project.fitting import AGENT_REQUIREMENTS, fit, fixed_pattern, fixed_versions
from torchmatrix._project.source_builds import SOURCE_SECTION
from torchmatrix._stacks.lockfile import Pin
from torchmatrix._stacks.model import Stack

__all__ = ["AGENT_REQUIREMENTS", "Layer", "fit", "fixed_pattern", "fixed_versions", "label_of", "source_script"]


@dataclass(frozen=True)
class Layer:
    """What is added on top of a stack."""

    pins: Sequence[Pin] = ()
    apt: Sequence[str] = ()
    source_script: str = ""
    fixed_versions: Mapping[str, str] = field(default_factory=dict)  # of the stack, for a build that declares them
    arch_variables: Mapping[str, str] = field(default_factory=dict)  # for a build that sees no GPU
    wheels_only: Sequence[str] = ()  # the packages whose build code must not run
    dependencies: Mapping[str, str] = field(default_factory=dict)  # as in a Resolution, for the report

    def __bool__(self) -> bool:
        return bool(self.pins or self.apt or self.source_script)

    @property
    def digest(self) -> str:
        return digest(sorted(map(_line_of, self.pins)), sorted(self.apt), self.source_script)

    @property
    def source_pins(self) -> list[Pin]:
        return [pin for pin in self.pins if pin.section == SOURCE_SECTION]

    def steps(self) -> list["Layer"]:
        """Split the layer into those that are built one on top of the other, and cached apart.

        Each source pin comes first and alone, since it may compile for an hour.
        """
        groups = [[pin] for pin in self.source_pins]
        other_pins = [pin for pin in self.pins if pin.section != SOURCE_SECTION]
        if other_pins or not groups:
            groups.append(other_pins)
        steps = [replace(self, pins=groups[0])]
        for pins in groups[1:]:
            steps.append(replace(self, pins=pins, apt=(), source_script=""))
        return steps

    def requirements_file(self, *sections: str) -> str:
        """Return the pins of some sections as a requirements file."""
        lines = []
        for pin in self.pins:
            if pin.section in sections:
                lines.append(_line_of(pin))
                if pin.name in self.wheels_only:
                    lines.append(f"--only-binary {pin.name}")
        return "".join(f"{line}\n" for line in lines)

    def describe(self) -> str:
        """Say what building this step does."""
        if not self.source_pins:
            return f"installing {plural(len(self.pins), 'package')} for the project"
        return f"building {label_of(self.source_pins[0])} against the stack's torch"


def label_of(pin: Pin) -> str:
    """Name a pin for the user."""
    return without_credentials(pin.url) or f"{pin.name} {pin.version}"


def _line_of(pin: Pin) -> str:
    """Write a pin as a requirement. A bare URL is built before its name is known, so the name is left out."""
    if pin.section == SOURCE_SECTION:
        return str(pin).removeprefix(f"{pin.name} @ ")
    return str(pin)


def source_script(stack: Stack) -> str:
    """Write shell commands that build the stack's git pins against its torch, with `uv` and `python3` from PATH."""
    script = ""
    for source in stack.sources:
        variables: dict[str, str] = {}
        if source.archs:
            variables.update(stack.vendor.arch_variables(source.archs))
        variables.update(source.env)
        assignments = [f"{name}={value}" for name, value in variables.items()]
        command = ["env", *assignments, "uv", "pip", "install", "--no-deps", "--no-build-isolation"]
        command += ["--compile-bytecode", "--python", "python3", f"{source.name} @ git+{source.git}@{source.commit}"]
        script += shlex.join(command) + "\n"
    return script
