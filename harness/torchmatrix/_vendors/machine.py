"""Surveys the machine that has the devices, without torch."""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from torchmatrix._base.errors import BuildError
from torchmatrix._vendors import VENDORS
from torchmatrix._vendors.model import Machine, Node

__all__ = ["SURVEY_SCRIPT", "Machine", "local_machine", "parse_survey", "run_survey"]

_SURVEY_SECONDS = 60
# The path ends at the first colon that is not part of a PCI address, such as 0000:03:00.0.
_FILE_LINE = re.compile(r"(?P<path>.*?/[^/:]+):(?!\w\w:\w\w\.\d/)(?P<text>.*)")
_NODE_LINE = re.compile(r"(?P<path>.*):(?P<group>\d+):(?P<mode>[0-7]+)")


def _survey_script() -> str:
    parts = [Path(__file__).with_name("survey.sh").read_text(encoding="utf-8")]
    for vendor in VENDORS.values():
        parts.append(vendor.survey)
    parts.append("exit 0\n")  # it is no error that something is absent
    return "\n".join(parts)


SURVEY_SCRIPT = _survey_script()


@dataclass
class _Section:
    name: str
    lines: list[str] = field(default_factory=list)


def _split_sections(text: str) -> list[_Section]:
    """Cut the survey's output at its headings. A login banner before the first one is dropped."""
    sections: list[_Section] = []
    for line in text.splitlines():
        if line.startswith("[") and line.endswith("]"):
            sections.append(_Section(line[1:-1]))
        elif line and sections:
            sections[-1].lines.append(line)
    return sections


def _read_files(lines: Iterable[str]) -> dict[str, str]:
    lines_by_path = defaultdict(list)
    for line in lines:
        if match := _FILE_LINE.fullmatch(line):
            lines_by_path[f"/{match['path']}"].append(match["text"])
    return {path: "\n".join(file_lines) for path, file_lines in lines_by_path.items()}


def _read_nodes(lines: Iterable[str]) -> dict[str, Node]:
    nodes = {}
    for line in lines:
        if match := _NODE_LINE.fullmatch(line):
            nodes[f"/{match['path']}"] = Node(int(match["group"]), int(match["mode"], 8))
    return nodes


def parse_survey(text: str, variables: Mapping[str, str] | None = None, root: str = "") -> Machine:
    """Read what the survey printed. Several vendors may have shown the same file."""
    files: dict[str, str] = {}
    nodes: dict[str, Node] = {}
    outputs: dict[str, list[str]] = {}
    for section in _split_sections(text):
        if section.name == "files":
            files.update(_read_files(section.lines))
        elif section.name == "nodes":
            nodes.update(_read_nodes(section.lines))
        else:
            outputs.setdefault(section.name, []).extend(section.lines)
    return Machine(files, nodes, outputs, variables or {}, root)


def run_survey(shell: Sequence[str], where: str) -> str:
    """Feed the survey to a shell command, and return what it prints. `where` names the machine in errors."""
    try:
        process = subprocess.run(
            shell, input=SURVEY_SCRIPT, capture_output=True, text=True, timeout=_SURVEY_SECONDS, check=False
        )
    except subprocess.TimeoutExpired as error:
        raise BuildError(_describe_hang(error, where)) from None
    except OSError as error:
        raise BuildError(f"`{shell[0]}` cannot be started: {error.strerror}. Install it.") from None
    if process.returncode:
        raise BuildError(f"{where} cannot be reached: {process.stderr.strip()[-500:]}")
    return process.stdout


def _describe_hang(error: subprocess.TimeoutExpired, where: str) -> str:
    output = error.stdout or b""  # it is bytes after a timeout, even with text=True
    sections = _split_sections(output.decode(errors="replace"))
    if not sections:
        return f"looking for GPUs on {where} hung. Check that a shell starts there."
    return f"looking for GPUs on {where} hung at `{sections[-1].name}`. Check that the GPU's driver answers there."


def local_machine() -> Machine:
    """Survey this machine, or the tree in TORCHMATRIX_SYSROOT that stands in for /sys, /proc, /dev and /usr."""
    root = os.environ.get("TORCHMATRIX_SYSROOT", "").rstrip("/")
    output = run_survey(["sh", "-s", root or "/"], root or "this machine")
    return parse_survey(output, dict(os.environ), root)
