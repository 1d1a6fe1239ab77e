"""What was sent: a paste, a column folder, or a pack."""

import re
import sys
import zipfile
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import MIB, decode, read_text
from torchmatrix._commands.repro import bundle, packages, paste
from torchmatrix._commands.repro.paste import Environment
from torchmatrix._protocol.attempts import WORKER_ROW
from torchmatrix._protocol.outcome import RED
from torchmatrix._results.storage import folder
from torchmatrix._results.storage.record import LAYER, LOCK, ColumnRecord
from torchmatrix._stacks import locks
from torchmatrix._stacks.lockfile import Lock
from torchmatrix._vendors import VENDORS

_LARGEST_PASTE = 2 * MIB


@dataclass
class Sent:
    environment: Environment
    record: ColumnRecord | None = None
    lock: Lock | None = None
    failed: list[str] = field(default_factory=list)
    source: Path | None = None


def _is_plain_id(test: str) -> bool:
    """Its path goes to pytest, where it must not pass for an option or leave the project."""
    path = PurePosixPath(test.partition("::")[0])
    return test != WORKER_ROW and bool(re.fullmatch(r"\w[\w ./+-]*", str(path))) and ".." not in path.parts


def _from_column(path: Path) -> Sent:
    record, column = folder.read_record(path), folder.read(path).column
    facts, vendor = record.facts, str(record.facts.get("vendor"))
    lock = locks.read(path / LOCK) if (path / LOCK).exists() else None
    if lock and (path / LAYER).exists():
        pins = {pin.name: pin for pin in (*lock.pins, *locks.read(path / LAYER).pins)}
        lock = Lock(list(pins.values()), lock.header)
    versions = column.packages or (lock.versions if lock else {})
    if vendor not in VENDORS or "torch" not in versions:
        raise UsageError(f"{path} is from a column that never got as far as an environment. Ask for one that ran.")
    listing = "\n".join(f"{name}=={version}" for name, version in versions.items())
    environment = paste.read(f"torch=={facts.get('torch', versions['torch'])}\n{listing}")
    environment.format, environment.packages = "column", packages.read(listing.splitlines())
    environment.backend, environment.os = VENDORS[vendor].backend or "cpu", "wsl2" if vendor == "rocm-wsl" else "linux"
    python = re.match(r"3\.\d{1,2}\b", str(facts.get("python") or (lock.header.get("python") if lock else "")))
    environment.python, environment.driver = python and python[0], str(facts.get("driver", ""))[:40] or None
    gpus = facts.get("gpus") if isinstance(facts.get("gpus"), list) else []
    environment.gpus = [str(gpu.get("name"))[:200] for gpu in gpus or () if isinstance(gpu, dict)] or None
    failed = [test for test, result in column.results.items() if result.outcome in RED and _is_plain_id(test)]
    return Sent(environment, record, lock, failed, path / bundle.SOURCE if (path / bundle.SOURCE).is_dir() else None)


def read(argument: str, scratch: Path) -> Sent:
    if argument == "-":
        data = sys.stdin.buffer.read(_LARGEST_PASTE + 1)
        if len(data) > _LARGEST_PASTE:
            raise UsageError(f"the input is over the limit of {_LARGEST_PASTE // MIB} MiB for a paste.")
        return Sent(paste.read(decode(data)))
    path = Path(argument)
    if path.is_file() and (path.suffix.lower() == ".zip" or zipfile.is_zipfile(path)):
        bundle.unpack(path, scratch)
        path = scratch
    return _from_column(bundle.one_column(path)) if path.is_dir() else Sent(paste.read(read_text(path, _LARGEST_PASTE)))
