"""Reads reports that are made of `label: value` lines. A format is a table of its labels."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from torchmatrix._commands.repro import packages
from torchmatrix._commands.repro.paste import values
from torchmatrix._commands.repro.paste.environment import Environment

_LONGEST_LABEL = 79


@dataclass(frozen=True)
class Format:
    """The labels, in lower case, under which a kind of report gives each fact."""

    name: str
    torch: str  # a text that has this label is taken to be of this format
    python: Sequence[str] = ()
    system: Sequence[str] = ()
    gpu: Sequence[str] = ()
    # For each package that the report names, a pattern whose group is its version.
    package_versions: Mapping[str, str] = field(default_factory=dict)


XFORMERS_INFO = Format(
    "xformers_info",
    torch="pytorch.version",
    python=["build.python_version"],
    gpu=["gpu.name"],
    package_versions={"xformers": r"\bxFormers (\d\S*)"},
)
# The formats that need nothing but their table. collect_env needs more, and has a module of its own.
FORMATS = (XFORMERS_INFO,)


def read_fields(lines: Sequence[str]) -> dict[str, str]:
    """Return the first value of each label, by the label in lower case. A value such as N/A becomes ""."""
    fields: dict[str, str] = {}
    for line, next_line in itertools.pairwise([*lines, ""]):
        label, colon, value = line.partition(":")
        if not colon or len(label) > _LONGEST_LABEL:
            continue
        value = value.strip()
        if not value and next_line[:1].isdigit():  # a wrapped line, or code marks, pushed the value down
            value = next_line
        if values.is_empty(value):
            value = ""
        fields.setdefault(label.strip().lower(), value)
    return fields


def first_value(fields: Mapping[str, str], labels: Sequence[str]) -> str:
    """Return the value of the first of the labels that has one, or ""."""
    for label in labels:
        if value := fields.get(label):
            return value
    return ""


def read(report_format: Format, lines: Sequence[str]) -> Environment:
    """Read the facts that a format's table names. The result's `torch` is empty if the report does not give it."""
    fields = read_fields(lines)
    system = " ".join(fields.get(label, "") for label in report_format.system)
    environment = Environment(
        report_format.name,
        values.torch_version(fields.get(report_format.torch, "")),
        os=values.operating_system(system),
        python=values.python_version(first_value(fields, report_format.python)),
        packages=_named_packages(report_format, "\n".join(lines)),
    )
    if gpu := first_value(fields, report_format.gpu):
        environment.gpus = [values.gpu_name(gpu)]
    return environment


def read_all(lines: Sequence[str]) -> list[Environment]:
    """Read the text once in each of the FORMATS that it has."""
    fields = read_fields(lines)
    return [read(report_format, lines) for report_format in FORMATS if report_format.torch in fields]


def _named_packages(report_format: Format, text: str) -> packages.Packages:
    pins = []
    for name, pattern in report_format.package_versions.items():
        if match := re.search(pattern, text, re.IGNORECASE):
            pins.append(f"{name}=={match[1]}")
    return packages.read(pins)
