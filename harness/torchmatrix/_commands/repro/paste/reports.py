"""Reads a report that is made of `label: value` lines, by the table of its format."""

import itertools
import re
from collections.abc import Mapping, Sequence

from packaging.utils import canonicalize_name

from torchmatrix._commands.repro import packages
from torchmatrix._commands.repro.paste import formats, values
from torchmatrix._commands.repro.paste.environment import Environment
from torchmatrix._commands.repro.paste.formats import Format
from torchmatrix._vendors import VENDORS

_LONGEST_LABEL = 79
_LONGEST_DRIVER = 40
_MOST_GPUS = 64


def read_fields(lines: Sequence[str]) -> dict[str, str]:
    """Return the first value of each label, by the label in lower case. A value such as N/A becomes ""."""
    fields: dict[str, str] = {}
    for label, value in _labelled_values(lines):
        fields.setdefault(label, value)
    return fields


def _labelled_values(lines: Sequence[str]) -> list[tuple[str, str]]:
    pairs = []
    for line, next_line in itertools.pairwise([*lines, ""]):
        label, colon, value = line.partition(":")
        if not colon or len(label) > _LONGEST_LABEL:
            continue
        value = value.strip()
        if not value and re.match(r"\d+\.\d", next_line):  # a wrapped line, or code marks, pushed a version down
            value = next_line
        if values.is_empty(value):
            value = ""
        pairs.append((label.strip().lower(), value))
    return pairs


def first_value(fields: Mapping[str, str], labels: Sequence[str]) -> str:
    """Return the value of the first of the labels that has one, or "". A label is a pattern."""
    for pattern in labels:
        for label, value in fields.items():
            if value and re.fullmatch(pattern, label):
                return value
    return ""


def read_all(lines: Sequence[str]) -> list[Environment]:
    """Read the text once in each of the formats whose sign it has."""
    text = "\n".join(lines)
    environments = []
    for report_format in formats.FORMATS:
        sign = report_format.sign or f"^{report_format.torch} *:"
        if re.search(sign, text, re.IGNORECASE | re.MULTILINE):
            environments.append(read(report_format, lines))
    return environments


def read(report_format: Format, lines: Sequence[str]) -> Environment:
    """Read the facts that a format's table names. The result's `torch` is empty if the report does not give it."""
    fields = read_fields(lines)
    python = first_value(fields, report_format.python)
    system = " ".join(first_value(fields, [label]) for label in report_format.system)
    driver_labels = [label.replace("{vendor}", r"\w+") for label in report_format.driver]
    return Environment(
        report_format.name,
        _torch(report_format, lines),
        backend=_backend(report_format, fields),
        os=values.operating_system(system) or values.system_of_compiler(python),
        processor=values.processor(system),
        python=values.python_version(python),
        gpus=_gpus(report_format, lines, fields) or None,
        driver=first_value(fields, driver_labels)[:_LONGEST_DRIVER] or None,
        packages=_named_packages(report_format, lines),
    )


def _torch(report_format: Format, lines: Sequence[str]) -> str:
    """Return the first whole version of torch, with its build if a later line adds that."""
    torch = ""
    for label, value in _labelled_values(lines):
        if re.fullmatch(report_format.torch, label):
            version = values.torch_version(value)
            if not torch or version.startswith(f"{torch}+"):
                torch = version
    return torch


def _backend(report_format: Format, fields: Mapping[str, str]) -> str:
    """Return the flavour that the report's labels show. Every GPU build answers to the name of PyPI's, so not that."""
    for vendor in VENDORS.values():
        if vendor.backend and vendor.names.build_prefix and not vendor.names.is_on_pypi:
            labels = [label.replace("{vendor}", vendor.flavour) for label in report_format.vendor]
            if first_value(fields, labels).lower() not in ("", "false", "no"):
                return vendor.flavour
    return ""


def _gpus(report_format: Format, lines: Sequence[str], fields: Mapping[str, str]) -> list[str]:
    """List one name for each GPU. A log that is repeated names the same numbers again."""
    names_by_number: dict[str, str] = {}
    for match in _matches(report_format.gpu_line, lines, whole=True):
        numbers = match.groupdict().get("numbers", str(len(names_by_number))) or "0"
        for number in numbers.split(",")[:_MOST_GPUS]:
            names_by_number.setdefault(number, match["name"])
    return values.gpu_names(list(names_by_number.values()) or [first_value(fields, report_format.gpu)])


def _named_packages(report_format: Format, lines: Sequence[str]) -> packages.Packages:
    pins = []
    for match in _matches(report_format.package_line, lines, whole=False):
        name: str = canonicalize_name(match["name"])
        pins.append(f"{report_format.package_names.get(name, name)}=={match['version']}")
    return packages.read(pins)


def _matches(pattern: str, lines: Sequence[str], *, whole: bool) -> list[re.Match[str]]:
    if not pattern:
        return []
    if whole:
        pattern = f"(?:{pattern})$"
    compiled = re.compile(pattern, re.IGNORECASE)
    return [match for line in lines if (match := compiled.match(line))]
