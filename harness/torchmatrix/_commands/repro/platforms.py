"""Compares the sender's operating system and processor with those that a stack is built for."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass, replace

from torchmatrix._commands.repro.paste import values
from torchmatrix._commands.repro.proposal import EXACT, GUESSED, OUT_OF_REACH, Part

_LINUX = "linux"


@dataclass(frozen=True)
class Platform:
    """What is not known is None."""

    system: str | None
    processor: str | None

    @classmethod
    def parse(cls, text: str) -> "Platform":
        """Read a platform as a lock names it, such as `linux-x86_64`."""
        system, _, processor = text.partition("-")
        return cls(values.operating_system(system), values.processor(processor))

    @classmethod
    def of_local_containers(cls) -> "Platform":
        return cls(_LINUX, values.processor(platform.machine()))


def differences(theirs: Platform, ours: Platform) -> list[Part]:
    """Describe where two platforms are known to differ. WSL2 runs the wheels of Linux."""
    parts = []
    their_system = theirs.system
    if their_system == "wsl2":
        their_system = _LINUX
    if their_system and their_system != ours.system:
        parts.append(Part("os", OUT_OF_REACH, f"{their_system}; this stack is for {ours.system}"))
    if theirs.processor and theirs.processor != ours.processor:
        parts.append(Part("processor", OUT_OF_REACH, f"{theirs.processor}; this stack is for {ours.processor}"))
    return parts


def parts_on(parts: Sequence[Part], theirs: Platform, ours: Platform) -> list[Part]:
    """Return the parts as they stand on our platform. On another than the sender's, no file is the same."""
    platform_parts = differences(theirs, ours)
    if not platform_parts and not theirs.system:
        return [*parts, Part("os", GUESSED, f"the text does not say; {ours.system} on {ours.processor} is assumed")]
    if not platform_parts:
        return list(parts)
    adjusted = []
    for part in parts:
        if part.status == EXACT:
            why = f"{part.why}, but built for {ours.system} on {ours.processor}"
            adjusted.append(replace(part, status=GUESSED, why=why))
        else:
            adjusted.append(part)
    return adjusted + platform_parts
