"""What earlier runs of a project have taught about its tests. It only steers how they are scheduled."""

import contextlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import BaseModel

from torchmatrix._base.files import digest, write_json
from torchmatrix._base.locations import cache_folder

_SLOW_ENOUGH_TO_REMEMBER = 0.5


class History(BaseModel):
    durations: dict[str, float] = {}  # of the slow tests, in seconds
    run_alone: list[str] = []  # the tests that lacked memory or a port beside other workers


def _file(project_root: Path, device: str) -> Path:
    return cache_folder("durations") / f"history-{digest(project_root, device)}.json"


def read(project_root: Path, device: str) -> History:
    try:
        return History.model_validate(json.loads(_file(project_root, device).read_bytes()))
    except (OSError, ValueError):
        return History()


def add(project_root: Path, device: str, durations: Mapping[str, float], run_alone: Iterable[str]) -> None:
    history = read(project_root, device)
    history.durations.update(durations)
    slow_tests = {test: seconds for test, seconds in history.durations.items() if seconds > _SLOW_ENOUGH_TO_REMEMBER}
    updated = History(durations=slow_tests, run_alone=sorted({*history.run_alone, *run_alone}))
    with contextlib.suppress(OSError):
        write_json(_file(project_root, device), updated.model_dump())
