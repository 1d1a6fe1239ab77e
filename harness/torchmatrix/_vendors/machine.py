"""A snapshot of the machine that has the devices, taken without torch."""

import fnmatch
import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from torchmatrix._base.errors import BuildError

SURVEY_SCRIPT = Path(__file__).with_name("survey.sh").read_text(encoding="utf-8")
_SURVEY_SECONDS = 60
# A PCI address holds colons too, but the name of a file does not.
_FILE_LINE = re.compile(r"(.*?/[a-z_]+):(.*)")
_GPU_CLASSES = ("0x03", "0x12")  # display controllers and processing accelerators


@dataclass(frozen=True)
class Machine:
    files: Mapping[str, str] = field(default_factory=dict)
    groups: Mapping[str, int] = field(default_factory=dict)  # the owning group of each device node
    sections: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # The caller's variables. They describe this machine alone, so a remote one has none.
    variables: Mapping[str, str] = field(default_factory=dict)
    root: str = ""

    def read(self, pattern: str) -> dict[str, str]:
        return {path: self.files[path] for path in _in_order(fnmatch.filter(self.files, pattern))}

    def nodes(self, pattern: str) -> list[str]:
        return _in_order(fnmatch.filter(self.groups, pattern))

    def paths(self, pattern: str) -> list[str]:
        return fnmatch.filter([f"/{path}" for path in self.output("paths")], pattern)

    def output(self, section: str) -> Sequence[str]:
        return self.sections.get(section, ())

    def has_pci_gpu(self, vendor_id: str) -> bool:
        return any(
            vendor == vendor_id and self.files.get(path.removesuffix("vendor") + "class", "").startswith(_GPU_CLASSES)
            for path, vendor in self.read("/sys/bus/pci/devices/*/vendor").items()
        )

    @property
    def is_wsl(self) -> bool:
        return "microsoft" in self.files.get("/proc/sys/kernel/osrelease", "").lower()


def _in_order(paths: Sequence[str]) -> list[str]:
    return sorted(paths, key=lambda path: (len(path), path))  # node 10 comes after node 9


def parse_survey(text: str, variables: Mapping[str, str] | None = None, root: str = "") -> Machine:
    sections: dict[str, list[str]] = {}
    lines: list[str] = []  # a login banner comes before the first section
    for line in text.splitlines():
        if line.startswith("[") and line.endswith("]"):
            lines = sections.setdefault(line[1:-1], [])
        elif line:
            lines.append(line)
    files: dict[str, str] = {}
    for line in sections.pop("files", []):
        if match := _FILE_LINE.fullmatch(line):
            path, content = f"/{match[1]}", match[2]
            files[path] = f"{files[path]}\n{content}" if path in files else content
    nodes = [line.rpartition(":") for line in sections.pop("nodes", [])]
    groups = {f"/{path}": int(group) for path, _, group in nodes if group.isdigit()}
    return Machine(files, groups, sections, variables or {}, root)


def run_survey(shell: Sequence[str], where: str) -> str:
    try:
        done = subprocess.run(
            shell, input=SURVEY_SCRIPT, capture_output=True, text=True, timeout=_SURVEY_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise BuildError(f"looking for GPUs on {where} hung. Check that `nvidia-smi` answers there.") from None
    except OSError as error:
        raise BuildError(f"`{shell[0]}` cannot be started: {error.strerror}. Install it.") from None
    if done.returncode:
        raise BuildError(f"{where} cannot be reached: {done.stderr.strip()[-500:]}")
    return done.stdout


def local_machine() -> Machine:
    """TORCHMATRIX_SYSROOT names a tree that stands in for /sys, /proc, /dev and the driver's files."""
    root = os.environ.get("TORCHMATRIX_SYSROOT", "").rstrip("/")
    return parse_survey(run_survey(["sh", "-s", root or "/"], root or "this machine"), dict(os.environ), root)
