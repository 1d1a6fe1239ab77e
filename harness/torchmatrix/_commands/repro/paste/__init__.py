"""Reads an environment out of whatever someone pasted."""

import re
from collections.abc import Sequence

from torchmatrix._commands.repro import packages
from torchmatrix._commands.repro.paste import (
    builds,
    collect_env,
    formats,
    package_list,
    reports,
    tidy,
    transcript,
    typed,
    values,
)
from torchmatrix._commands.repro.paste.environment import INDEX_BUILD, Environment
from torchmatrix._commands.repro.paste.refusal import refusal

__all__ = ["INDEX_BUILD", "Environment", "read"]

# A line that names torch, with no other fact, is a report only in a text as short as this. In a longer one it is prose.
_LINES_OF_AN_EXCERPT = 3
_REPORTED_TORCH = re.compile(
    r"(?:\[pip3?\] )?(?:py)?torch(?: version)?(?: \([^()]{1,20}\))? *(?::|==) *(.*)", re.IGNORECASE
)


def read(text: str) -> Environment:
    """Read the best report that names its torch, and add what the others say of it. Raise UsageError without one."""
    lines = tidy.lines(text)
    readings = _readings(lines)
    with_torch = [reading for reading in readings if reading.torch]
    if not with_torch:
        raise refusal(readings, lines)
    environment = with_torch[0]
    for other in readings:
        if other is not environment and _may_add_to(environment, other):
            environment.fill_in(other)
    _fill_in_from_traces(environment, "\n".join(lines))
    builds.settle(environment)
    environment.other_torches = _other_torches(environment, lines)
    return environment


def _readings(lines: Sequence[str]) -> list[Environment]:
    """Read the text in each way that fits it, the most trustworthy first."""
    readings = []
    if report := collect_env.read(lines):
        readings.append(report)
    readings += reports.read_all(lines)
    labelled_lines = typed.with_labels(lines)
    if listed := package_list.read(labelled_lines):
        readings.append(listed)
    summary = reports.read(formats.SUMMARY, labelled_lines)
    is_complete = any(reading.torch and reading.python and reading.os for reading in readings)
    if not is_complete and _is_report(summary, lines):
        readings.append(summary)
    if shown := transcript.read(lines):
        readings.append(shown)
    return readings


def _is_report(summary: Environment, lines: Sequence[str]) -> bool:
    has_other_fact = summary.python or summary.os or summary.gpus or summary.packages.versions
    return bool(has_other_fact or "+" in summary.torch or len(lines) <= _LINES_OF_AN_EXCERPT)


def _may_add_to(environment: Environment, other: Environment) -> bool:
    """Tell whether two readings can be of one environment. A list without torch may be a part of any."""
    if not other.torch:
        return other.format not in package_list.FORMAT_NAMES
    if other.version.local and environment.version.local not in (None, other.version.local):
        return False
    return other.version.public == environment.version.public


def _fill_in_from_traces(environment: Environment, text: str) -> None:
    """Add what no label gave, and what packages, paths and GPU names show."""
    environment.os = environment.os or values.system_of_packages(environment.packages.versions)
    environment.os = environment.os or values.system_in_traces(text)
    names_its_kernel = environment.processor is not None
    if environment.os in (None, "linux") and not names_its_kernel and values.shows_wsl(text):
        environment.os = "wsl2"
    wheel = packages.wheel_name(environment.packages.urls.get("torch", ""))
    environment.python = environment.python or values.python_of_wheel(wheel) or values.python_in_paths(text)
    processor = values.processor(wheel) or values.implied_processor(text, environment.gpus or ())
    environment.processor = environment.processor or processor


def _other_torches(environment: Environment, lines: Sequence[str]) -> list[str]:
    """List the versions that lines of a report or a list give torch, other than the one that was read."""
    versions = []
    for line in lines:
        if match := _REPORTED_TORCH.match(line):
            versions.append(values.torch_version(match[1]))
    not_others = ("", environment.torch, environment.version.public)
    return [version for version in dict.fromkeys(versions) if version not in not_others]
