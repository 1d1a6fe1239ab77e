"""Settles the environment markers of requirements for a stack, which may differ from this machine."""

from collections.abc import Iterable

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement

from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import without_credentials
from torchmatrix._stacks.resolve import Target


def parse_requirement(text: str) -> Requirement:
    try:
        return Requirement(text)
    except (InvalidRequirement, TypeError):
        shown = without_credentials(str(text))
        raise UsageError(f"the project requires `{shown}`, which is not a valid requirement. Mend it.") from None


def _environment(target: Target, extra: str) -> dict[str, str]:
    system, _, processor = target.platform.partition("-")
    return {
        "extra": extra,
        "python_version": target.python,
        "python_full_version": f"{target.python}.99",
        "sys_platform": system,
        "platform_system": system.capitalize(),
        "platform_machine": processor,
        "os_name": "posix",
    }


def holds(marker: Marker | None, target: Target, extra: str = "") -> bool:
    """Tell whether a requirement with this marker is needed on the target."""
    return marker is None or marker.evaluate(_environment(target, extra))


def applicable(texts: Iterable[str], target: Target, extra: str = "") -> list[Requirement]:
    """Return the requirements whose markers hold for the target and the extra, without those markers."""
    requirements = []
    for text in texts:
        requirement = parse_requirement(text)
        if holds(requirement.marker, target, extra):
            requirement.marker = None
            requirements.append(requirement)
    return requirements


def only_in_extra(text: str, extra: str) -> str:
    """Add an `extra` marker to a requirement, as a wheel's metadata has it."""
    requirement = parse_requirement(text)
    marker = f"extra == '{extra}'"
    if requirement.marker:
        marker = f"({requirement.marker}) and {marker}"
    requirement.marker = None
    return f"{requirement} ; {marker}"
