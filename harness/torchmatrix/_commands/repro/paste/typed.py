"""Puts labels on the facts that people type without one, such as `PyTorch 2.9.1` or `Ubuntu 24.04`."""

import re
from collections.abc import Sequence

from torchmatrix._vendors import VENDORS

_LONGEST_LINE = 300
_VERSION = r"v?(?P<version>\d+\.\d\S*)(?: \(.*\))?"
_TORCH = re.compile(rf"(?:py)?torch(?: |: ?|==){_VERSION}", re.IGNORECASE)
_SEPARATOR = re.compile(r"[,;] | [/|•] ")
_HEADING = re.compile(r"^(?:my )?(?:environment|env|setup|system|versions?): *", re.IGNORECASE)
_SYSTEM = re.compile(
    r"(?:ubuntu|debian|fedora|rhel|centos|arch linux|linux|wsl2?|windows|mac ?os)(?: v?\d[\w.]*)?(?: lts)?"
    r"(?: (?:on )?(?:\(.*\)|x86.64|aarch64|arm64|wsl2?))?",
    re.IGNORECASE,
)


def _tool_pattern() -> re.Pattern[str]:
    """Match a version of something that is no package, and so must not be installed under that name."""
    names = ["pytorch", "python", "driver", "cudnn", "gcc", "glibc", "kernel"]
    names += [vendor.names.toolkit for vendor in VENDORS.values() if vendor.names.toolkit]
    return re.compile(rf"(?P<name>{'|'.join(names)}) {_VERSION}", re.IGNORECASE)


def _gpu_pattern() -> re.Pattern[str]:
    starts = [start for vendor in VENDORS.values() for start in vendor.names.paste.gpu_name_starts]
    return re.compile(rf"(?:{'|'.join(starts)})[\w-]*(?: [\w-]+){{0,3}}")


_TOOL = _tool_pattern()
_GPU = _gpu_pattern()


def with_labels(lines: Sequence[str]) -> list[str]:
    """Return the lines, with each typed fact as `label: value` on a line of its own."""
    labelled = []
    for line in lines:
        for fact in _facts(line):
            labelled.append(_with_label(fact))
    return labelled


def _facts(line: str) -> list[str]:
    """Cut a line such as `Environment: torch 2.9.1, Python 3.12` into its facts. Return any other as it is."""
    if len(line) > _LONGEST_LINE:
        return [line]
    facts = [fact.strip() for fact in _SEPARATOR.split(_HEADING.sub("", line).rstrip("."))]
    if any(_TORCH.fullmatch(fact) for fact in facts):
        return facts
    return [line]


def _with_label(fact: str) -> str:
    if tool := _TOOL.fullmatch(fact):
        return f"{tool['name']}: {tool['version']}"
    if _SYSTEM.fullmatch(fact):
        return f"OS: {fact}"
    if _GPU.fullmatch(fact):
        return f"GPU: {fact}"
    return fact
