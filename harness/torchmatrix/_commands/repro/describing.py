"""Says what was read from the sender, and how it compares with what is here."""

from collections.abc import Mapping, Sequence
from typing import Any

from torchmatrix._commands.repro.paste import Environment
from torchmatrix._commands.repro.proposal import Part
from torchmatrix._results.analysis.baseline import package_changes
from torchmatrix._vendors.model import Hardware

# The sender's version of each package, and ours.
Differences = dict[str, tuple[str | None, str | None]]

_JSON_KEYS = (
    *("format", "vendor", "os", "processor", "python", "torch", "channel", "index"),
    *("triton", "xformers", "gpus", "driver", "other_torches"),
)
_MOST_OTHER_TORCHES = 5
_WHOLE_LISTS = ("column", "snapshot", "pip_freeze", "pip_list", "uv_pip_list")


def as_json(theirs: Environment, hardware: Hardware) -> dict[str, Any]:
    """Return what `--json` prints about the sender's environment and this machine."""
    reading = {key: getattr(theirs, key) for key in _JSON_KEYS}
    reading["build_backend"] = theirs.backend
    reading["this_machine"] = {"gpus": [gpu.name for gpu in hardware.gpus] or None, "driver": hardware.driver or None}
    return reading


def describe_proposal(theirs: Environment, parts: Sequence[Part], hardware: Hardware | None) -> str:
    """Say how close each part comes. `hardware` is None where the tests need no GPU."""
    lines = [f"Read as {theirs.format}: torch {theirs.torch} for {theirs.backend}"]
    if theirs.other_torches:
        others = ", ".join(theirs.other_torches[:_MOST_OTHER_TORCHES])
        lines.append(f"The text also has torch {others}. To rebuild that, keep only its part of the text.")
    lines.append("")
    for part in parts:
        lines.append(f"  {part.name:<10} {part.status:<13} {part.why}")
    if hardware is not None:
        our_gpus = [gpu.name for gpu in hardware.gpus]
        lines.append("")
        lines.append(f"  theirs     {_describe_machine(theirs.gpus or ['no GPU named'], theirs.driver)}")
        lines.append(f"  here       {_describe_machine(our_gpus or ['no GPU of that vendor'], hardware.driver)}")
    return "\n".join(lines)


def _describe_machine(gpus: Sequence[str], driver: str | None) -> str:
    phrases = list(dict.fromkeys(gpus))
    if driver:
        phrases.append(f"driver {driver}")
    return ", ".join(phrases)


def find_differences(theirs: Environment, installed: Mapping[str, str]) -> Differences:
    their_versions = {"torch": theirs.torch, **theirs.packages.versions}
    differences: Differences = {}
    for name, (their_version, our_version) in package_changes(their_versions, installed).items():
        # collect_env lists only some packages, so ours are not extra for being absent from it.
        if name != "python" and (their_version or theirs.format in _WHOLE_LISTS):
            differences[name] = (their_version, our_version)
    return differences


def describe_differences(differences: Differences) -> str:
    lines = [f"Packages that differ from theirs: {len(differences) or 'none'}"]
    for name, (their_version, our_version) in differences.items():
        lines.append(f"  {name}: theirs {their_version or 'absent'}, here {our_version or 'absent'}")
    return "\n".join(lines)
