"""Settles the environment markers of requirements for a stack, which may differ from this machine."""

from collections.abc import Iterable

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


def applicable(texts: Iterable[str], target: Target, extra: str = "") -> list[Requirement]:
    """Return the requirements whose markers hold for the target and the extra, without those markers."""
    system, _, processor = target.platform.partition("-")
    environment = {
        "extra": extra,
        "python_version": target.python,
        "python_full_version": f"{target.python}.99",
        "sys_platform": system,
        "platform_system": system.capitalize(),
        "platform_machine": processor,
        "os_name": "posix",
    }
    requirements = []
    for text in texts:
        requirement = parse_requirement(text)
        if requirement.marker is None or requirement.marker.evaluate(environment):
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
