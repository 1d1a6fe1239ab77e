"""What was sent: a paste, a column folder, or a pack."""

import re
import sys
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import MIB, decode, read_text
from torchmatrix._commands.repro import bundle, enclosed, packages, paste
from torchmatrix._commands.repro.paste import Environment
from torchmatrix._commands.repro.platforms import Platform
from torchmatrix._protocol.outcome import RED
from torchmatrix._results.storage import folder
from torchmatrix._results.storage.record import LAYER, LOCK, ColumnRecord
from torchmatrix._stacks import locks
from torchmatrix._stacks.lockfile import Lock, Pin
from torchmatrix._vendors import VENDORS

_LARGEST_PASTE = 2 * MIB
_LONGEST_DRIVER = 40
_LONGEST_GPU_NAME = 200


@dataclass
class Sent:
    """A paste gives only the environment."""

    environment: Environment
    record: ColumnRecord | None = None
    lock: Lock | None = None
    failed: list[str] = field(default_factory=list)
    layer: Sequence[Pin] = ()  # what the project added to the lock
    folder_with_source: Path | None = None

    @property
    def platform(self) -> Platform:
        if self.lock:
            return Platform.parse(self.lock.header.get("platform", ""))
        return Platform(self.environment.os, self.environment.processor)

    @property
    def target(self) -> str:
        """The absent GPU that the column ran as, if any."""
        if self.record and self.record.invocation.targets:
            return str(self.record.invocation.targets[0])
        return ""

    @property
    def ran_on_cpu(self) -> bool:
        return self.record is not None and self.record.invocation.device == "cpu"


def read(argument: str, scratch: Path) -> Sent:
    """Read a file, a folder or standard input. A pack is unpacked into `scratch`."""
    if argument == "-":
        return Sent(paste.read(_read_standard_input()))
    path = Path(argument)
    if path.is_dir():
        return _from_column(bundle.one_column(path))
    if path.is_file() and (path.suffix.lower() == ".zip" or zipfile.is_zipfile(path)):
        bundle.unpack(path, scratch)
        return _from_column(bundle.one_column(scratch))
    return Sent(paste.read(read_text(path, _LARGEST_PASTE)))


def _read_standard_input() -> str:
    data = sys.stdin.buffer.read(_LARGEST_PASTE + 1)
    if len(data) > _LARGEST_PASTE:
        raise UsageError(f"the input is over the limit of {_LARGEST_PASTE // MIB} MiB for a paste.")
    return decode(data)


def _from_column(path: Path) -> Sent:
    record = folder.read_record(path)
    column = folder.read(path).column
    lock = _read_lock(path / LOCK)
    versions: Mapping[str, str] = column.packages
    facts = dict(record.facts)
    if lock:
        versions = versions or lock.versions
        facts["python"] = facts.get("python") or lock.header.get("python")
    if str(facts.get("vendor")) not in VENDORS or "torch" not in versions:
        raise UsageError(f"{path} is from a column that never got as far as an environment. Ask for one that ran.")
    received = Sent(_environment(facts, versions), record, lock)
    for test, result in column.results.items():
        if result.outcome in RED and is_plain_id(test):
            received.failed.append(test)
    if lock and (layer := _read_lock(path / LAYER)):
        received.layer = layer.pins
    if (path / enclosed.SOURCE).is_dir():
        received.folder_with_source = path
    return received


def _read_lock(path: Path) -> Lock | None:
    if not path.exists():
        return None
    return locks.read(path)


def _environment(facts: Mapping[str, Any], versions: Mapping[str, str]) -> Environment:
    """Describe a column as a paste would. Its facts are someone else's data, and may have any type or size."""
    lines = [f"{name}=={version}" for name, version in versions.items()]
    torch = facts.get("torch", versions["torch"])
    environment = paste.read("\n".join([f"torch=={torch}", *lines]))
    environment.format = "column"
    environment.packages = packages.read(lines)
    vendor = VENDORS[facts["vendor"]]
    environment.backend = vendor.flavour
    environment.os = vendor.system
    python = re.match(r"3\.\d{1,2}\b", str(facts.get("python")))
    if python:
        environment.python = python[0]
    environment.driver = str(facts.get("driver", ""))[:_LONGEST_DRIVER] or None
    environment.gpus = _gpu_names(facts.get("gpus")) or None
    return environment


def _gpu_names(gpus: object) -> list[str]:
    if not isinstance(gpus, list):
        return []
    return [str(gpu.get("name"))[:_LONGEST_GPU_NAME] for gpu in gpus if isinstance(gpu, dict)]


def is_plain_id(test: str) -> bool:
    """Tell whether an id's path may go to pytest, where it must not pass for an option or leave the project.

    No row that belongs to no test has such an id.
    """
    path = PurePosixPath(test.partition("::")[0])
    return bool(re.fullmatch(r"\w[\w ./+-]*", str(path))) and ".." not in path.parts
