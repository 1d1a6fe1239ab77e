"""Reads the report of `torch.utils.collect_env`, vLLM's variant of it, and `torchmatrix snapshot`."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from torchmatrix._commands.repro import packages
from torchmatrix._commands.repro.paste import builds, reports, values
from torchmatrix._commands.repro.paste.environment import Environment
from torchmatrix._commands.repro.paste.formats import COLLECT_ENV
from torchmatrix._vendors import VENDORS

_FIRST_LINE = re.compile(rf"{COLLECT_ENV.torch} *:", re.IGNORECASE)
_WHOLE_REPORT_LABELS = ("is debug build", "python platform")
# What shows a text to be a piece of a report, though its first lines are cut off.
_SIGN_OF_A_PIECE = re.compile(
    r"\[(pip3?|conda)\]|(is debug build|python platform|gpu models and configuration|is \w+ available) *:",
    re.IGNORECASE,
)
# vLLM names the operating system within this many lines before torch.
_LINES_BEFORE_TORCH = 12
_LONGEST_DRIVER = 40


@dataclass(frozen=True)
class _Report:
    start: int  # the number of its first line in the text
    lines: Sequence[str]
    torch: str
    wholeness: int  # how many of a whole report's labels it has


def read(lines: Sequence[str]) -> Environment | None:
    """Read the first report in a text, or else any piece of one. Return None if there is neither."""
    report = _choose_report(lines)
    report_lines = _lines_of(report, lines)
    if not report_lines:
        return None
    fields = reports.read_fields(report_lines)
    environment = reports.read(COLLECT_ENV, report_lines)
    environment.format = _variant(fields, lines)
    environment.gpus = _listed_gpus(report_lines, fields) or environment.gpus
    environment.driver = _driver(fields)
    builds.set_from_labels(environment, fields)
    _add_packages(environment, report_lines, is_whole=report is not None)
    return environment


def _lines_of(report: _Report | None, lines: Sequence[str]) -> Sequence[str]:
    if report:
        lines_before = lines[max(0, report.start - _LINES_BEFORE_TORCH) : report.start]
        system_lines = [line for line in lines_before if re.match("OS *:", line, re.IGNORECASE)]
        return [*report.lines, *system_lines]
    if any(_SIGN_OF_A_PIECE.match(line) for line in lines):
        return lines
    return []


def _split_reports(lines: Sequence[str]) -> list[_Report]:
    whole_report_labels = set(_WHOLE_REPORT_LABELS)
    for vendor in VENDORS.values():
        whole_report_labels.update(vendor.names.paste.whole_report_labels)
    starts = [number for number, line in enumerate(lines) if _FIRST_LINE.match(line)]
    all_reports = []
    for start, end in itertools.pairwise([*starts, len(lines)]):
        fields = reports.read_fields(lines[start:end])
        torch = values.torch_version(fields.get(COLLECT_ENV.torch, ""))
        all_reports.append(_Report(start, lines[start:end], torch, len(whole_report_labels & fields.keys())))
    return all_reports


def _choose_report(lines: Sequence[str]) -> _Report | None:
    """Of several reports, take the first. A summary of it that stands before it gives way to the whole."""
    all_reports = _split_reports(lines)
    candidates = [report for report in all_reports if report.wholeness]
    if not candidates:
        return None
    of_first_torch = [report for report in candidates if report.torch == candidates[0].torch]
    return max(of_first_torch, key=lambda report: report.wholeness)


def _variant(fields: Mapping[str, str], lines: Sequence[str]) -> str:
    if "torchmatrix snapshot" in fields.get("versions of relevant libraries", "").lower():
        return "snapshot"
    if re.search("vllm version|pytorch info", "\n".join(lines), re.IGNORECASE):
        return "vllm_collect_env"
    return COLLECT_ENV.name


def _listed_gpus(lines: Sequence[str], fields: Mapping[str, str]) -> list[str]:
    """List the GPUs that a report names in a vendor's own way, or else on its `GPU 0:` lines."""
    names = []
    for vendor in VENDORS.values():
        if pattern := vendor.names.paste.gpu_name:
            names += re.findall(pattern, "\n".join(lines))
    if not names:
        names = [value for label, value in fields.items() if re.fullmatch(r"gpu \d+", label)]
    return values.gpu_names(names)


def _driver(fields: Mapping[str, str]) -> str | None:
    for vendor in VENDORS.values():
        label = vendor.names.paste.driver_label
        if label and fields.get(label):
            return fields[label][:_LONGEST_DRIVER]
    return None


def _lines_with_prefix(lines: Sequence[str], prefix: str) -> list[str]:
    """Return what follows `[prefix]` on each line that starts with it."""
    rests = []
    for line in lines:
        if match := re.match(rf"\[{prefix}\] *(.*)", line, re.IGNORECASE):
            rests.append(match[1])
    return rests


def _add_packages(environment: Environment, lines: Sequence[str], *, is_whole: bool) -> None:
    """Add the report's packages. They also give torch's version, if the first line does not."""
    pip = packages.read(_lines_with_prefix(lines, "pip3?"))
    conda = packages.read(_lines_with_prefix(lines, "conda"), conda=True)
    pip_torch = pip.versions.get("torch", "")
    conda_torch = conda.versions.get("torch", "")
    listed_torch = values.torch_version(pip_torch) or values.torch_version(conda_torch)
    # Outside a whole report, a line that names torch may be prose about another release.
    is_contradicted = pip_torch and not is_whole and not environment.torch.startswith(listed_torch)
    if is_contradicted or not environment.torch:
        environment.torch = listed_torch
    # conda's lines may describe another environment than the one that ran.
    conda_has_this_torch = conda_torch.partition("+")[0] == environment.torch.partition("+")[0]
    if conda_has_this_torch and not pip.versions:
        environment.packages = conda
    else:
        environment.packages = pip
    if not environment.backend and conda_has_this_torch:
        environment.build = builds.from_packages(conda)
    if not environment.backend:
        environment.build = environment.build or builds.from_packages(pip)
