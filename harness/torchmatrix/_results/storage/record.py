"""The stored form of a column: the files of its folder, and the content of column.json."""

from typing import Any

from pydantic import BaseModel, ConfigDict

FORMAT = 1
RECORD = "column.json"
PLAN = "plan.json"
RESULTS = "results.jsonl"
PACKAGES = "packages.txt"
LOCK = "lock.txt"
LAYER = "layer.txt"  # what the project added, in the lock format
UNFINISHED = "the run did not finish: it is still going, or it was killed."


class Stored(BaseModel):
    model_config = ConfigDict(extra="ignore")


class Selection(Stored):
    suites: list[str] = []
    full: bool = False
    pytest_args: list[str] = []  # those typed after `--`
    configured_args: list[str] = []
    only: list[str] = []


class Invocation(Stored):
    """What it takes to run the column's tests again."""

    stack: str = ""
    runtime: str = ""
    host: str = ""
    interpreter: str = ""
    project: str = ""
    config: str = ""
    out: str = ""
    device: str = ""
    hash_seed: int = 0
    test_timeout: float = 600
    workers: int = 0
    env: dict[str, str] = {}


class ColumnRecord(Stored):
    version: int = FORMAT
    torchmatrix: str = ""
    id: str
    # The status and reason that the writer saw. Readers work both out again from the results.
    status: str = "incomplete"
    reason: str = UNFINISHED
    finished: bool = False
    problems: list[str] = []
    notes: list[str] = []
    required: bool = True
    require_device_use: bool = False
    facts: dict[str, Any] = {}
    source: str = ""
    selection: Selection = Selection()
    invocation: Invocation = Invocation()
    shard: tuple[int, int] = (1, 1)
    started: str = ""


class PlanRecord(Stored):
    tests: list[str] = []
    elsewhere: list[str] = []  # in the other shards


def folder_name(column_id: str, shard: tuple[int, int]) -> str:
    return column_id if shard[1] == 1 else f"{column_id}.shard-{shard[0]}-of-{shard[1]}"
