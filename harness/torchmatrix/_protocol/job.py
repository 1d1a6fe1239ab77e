"""What the host asks of the agent, and what the supervisor asks of one pytest session."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TypeVar

RED = frozenset({"failed", "error", "crashed", "timeout"})
TRITON_PROVIDER = re.compile(r"(pytorch-)?triton(-rocm|-xpu|-windows|-nightly)?")
WORKER_ROW = "(worker outside any test)"

_Self = TypeVar("_Self", bound="_Stored")


@dataclass
class _Stored:
    def save(self, path: Path) -> None:
        path.write_text(json.dumps(asdict(self)), encoding="utf-8")

    @classmethod
    def load(cls: type[_Self], path: Path) -> _Self:
        return cls(**json.loads(path.read_text(encoding="utf-8")))


@dataclass
class Job(_Stored):
    """The content of `job.json`. It names secrets and never holds them."""

    task: str = "test"  # or "describe": report the installed packages and the project's requirements; or "shell"
    vendor: str = "cpu"
    device: str = "cpu"
    backend: str = ""  # the torch flavour to insist on
    release: str = ""  # the torch release to insist on
    wheels: dict[str, str] = field(default_factory=dict)
    mask_variables: list[str] = field(default_factory=list)
    library_path: list[str] = field(default_factory=list)  # relative to site-packages
    env: dict[str, str] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list)
    cache: str = ""
    cache_key: str = ""  # empty where no lock vouches for the environment
    caches: dict[str, str] = field(default_factory=dict)
    cold: bool = False
    offline: bool = False
    preload: bool = True
    uv: str = ""
    build_key: str = ""  # set when the project is to be installed
    build_env: dict[str, str] = field(default_factory=dict)
    source_folders: list[str] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)
    artifacts: list[str] = field(default_factory=list)
    command: list[str] = field(default_factory=list)
    pytest_args: list[str] = field(default_factory=list)
    workers: int = 0
    test_timeout: float = 600.0
    import_timeout: float = 600.0
    retries: int = 0
    hash_seed: int = 0
    shard: list[int] = field(default_factory=lambda: [1, 1])
    shard_durations: dict[str, float] = field(default_factory=dict)
    durations: dict[str, float] = field(default_factory=dict)
    only: list[str] = field(default_factory=list)  # run just these of the collected tests


@dataclass
class Round(_Stored):
    """One pytest session. A job takes several when imports crash, tests run alone, or failures are retried."""

    bindings: list[dict[str, str]]  # one worker each: the variables that tie it to its GPU
    select: list[str] | None = None  # None: make the plan
    one_test_each: bool = False
    quarantined: list[str] = field(default_factory=list)
    check_device: bool = False
    gpus: int = 0
    memory: int = 0


Record = dict[str, Any]


class JobError(Exception):
    """The job cannot go on. The message becomes the column's reason."""
