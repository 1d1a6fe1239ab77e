"""Lines tests up across columns whose ids name different devices."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._results.analysis.verdicts import Verdict
from torchmatrix._results.model import Column
from torchmatrix._vendors import device_words, gpu_words

DEVICE = "{device}"
_FIRST_DEVICE_INDEX = re.compile(r"(?<=\{device\}):0(?!\d)")


class Rank(IntEnum):
    """How much a row needs attention. Reports list the rows in this order."""

    RED_SOMEWHERE = auto()  # and green or fitting elsewhere
    RED_EVERYWHERE = auto()
    MISSING = auto()
    POINTED_OUT = auto()  # flaky, a known failure that passed, or a pass with a suspect
    KNOWN = auto()
    UNEVEN = auto()  # skipped, or not collected, in some columns only
    AGREED = auto()


@dataclass(slots=True)
class Row:
    """One test in every column. `matrix.build` fills in the rank and the verdict."""

    id: str
    cells: list[Result | None]  # by column; None where the test was not collected
    real_ids: list[str] | None = None  # by column; set where they differ from `id`
    rank: Rank = Rank.AGREED
    verdict: Verdict | None = None

    def real_id(self, column: int) -> str:
        if self.real_ids:
            return self.real_ids[column]
        return self.id

    def outcome(self, column: int) -> Outcome | None:
        if cell := self.cells[column]:
            return cell.outcome
        return None


def line_up(columns: Sequence[Column]) -> list[Row]:
    """Make one row for each test. Ids that differ only in a device's name share a row."""
    results: dict[str, Result] = {}
    for column in columns:
        results.update(column.results)
    # Where a column runs both `test[cpu]` and `test[cuda]`, the second pattern still lines up the GPUs.
    patterns = [_device_pattern(device_words()), _device_pattern(gpu_words())]
    return list(_rows(list(results), columns, patterns))


def _device_pattern(words: Sequence[str]) -> re.Pattern[str]:
    any_word = "|".join(words)
    on_its_own = rf"(?<![A-Za-z0-9])(?:{any_word})(?![A-Za-z])"  # test_x_cuda, [cuda:0-float32]
    ending_a_class = rf"(?<=[A-Za-z0-9])(?:{any_word.upper()})(?=::)"  # TestFooCUDA
    return re.compile(f"{on_its_own}|{ending_a_class}")


def _rows(tests: Sequence[str], columns: Sequence[Column], patterns: Sequence[re.Pattern[str]]) -> Iterator[Row]:
    """Group the tests by the first pattern. Try the later patterns on a group that cannot be one row."""
    if len(tests) == 1 or not patterns:
        for test in tests:
            yield Row(test, [column.results.get(test) for column in columns])
        return
    groups = defaultdict(list)
    for test in tests:
        groups[_without_device(test, patterns[0])].append(test)
    for shared_id, group in groups.items():
        if len(group) > 1 and (row := _shared_row(shared_id, group, columns)):
            yield row
        else:
            yield from _rows(group, columns, patterns[1:])


def _shared_row(shared_id: str, tests: Sequence[str], columns: Sequence[Column]) -> Row | None:
    """Put the tests into one row. Return None if a column has two of them, which makes them different tests."""
    cells: list[Result | None] = []
    real_ids = []
    for column in columns:
        own_tests = [test for test in tests if test in column.results]
        if len(own_tests) > 1:
            return None
        if own_tests:
            cells.append(column.results[own_tests[0]])
            real_ids.append(own_tests[0])
        else:
            cells.append(None)
            real_ids.append("")
    return Row(shared_id, cells, real_ids)


def _without_device(test: str, pattern: re.Pattern[str]) -> str:
    """Put a placeholder for each device in an id. `test_cuda.py` and `test_xpu.py` stay different files."""
    path, separator, name = "", "", test
    if ".py::" in test:
        path, separator, name = test.partition("::")
    name = pattern.sub(DEVICE, name)
    name = _FIRST_DEVICE_INDEX.sub("", name)
    return path + separator + name
