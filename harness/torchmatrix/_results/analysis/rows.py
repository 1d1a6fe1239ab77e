"""Lines tests up across columns whose ids name different devices."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torchmatrix._protocol.attempts import Result
from torchmatrix._results.model import Column

DEVICE = "{device}"


def _device_pattern(names: str) -> re.Pattern[str]:
    """A word of its own, as in `test_x_cuda` and `[cuda:0-float32]`, or the end of a class, as in `TestFooCUDA`."""
    return re.compile(rf"(?<![A-Za-z0-9])(?:{names})(?![A-Za-z])|(?<=[A-Za-z0-9])(?:{names.upper()})(?=::)")


_ANY_DEVICE = _device_pattern("cuda|xpu|rocm|hip|cpu")
_ANY_GPU = _device_pattern("cuda|xpu|rocm|hip")
_FIRST_INDEX = re.compile(r"(?<=\{device\}):0(?!\d)")


@dataclass(slots=True)
class Row:
    id: str
    cells: list[Result | None]  # by column; None where the test was not collected
    real_ids: list[str] | None = None  # set where they differ from `id`

    def real_id(self, column: int) -> str:
        return self.real_ids[column] if self.real_ids else self.id


def _without(pattern: re.Pattern[str], test: str) -> str:
    path, separator, rest = test.partition("::") if ".py::" in test else ("", "", test)
    return path + separator + _FIRST_INDEX.sub("", pattern.sub(DEVICE, rest))


def _families(tests: Sequence[str], pattern: re.Pattern[str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for test in tests:
        found[_without(pattern, test)].append(test)
    return found


def _rows(tests: Sequence[str], columns: Sequence[Column], patterns: Sequence[re.Pattern[str]]) -> Iterator[Row]:
    if not patterns:
        yield from (Row(test, [column.results.get(test) for column in columns]) for test in tests)
        return
    for name, family in _families(tests, patterns[0]).items():
        if len(family) == 1:
            yield Row(family[0], [column.results.get(family[0]) for column in columns])
            continue
        members = [[test for test in family if test in column.results] for column in columns]
        if any(len(own) > 1 for own in members):  # one column has both, so they are different tests
            yield from _rows(family, columns, patterns[1:])
        else:
            ids = [own[0] if own else "" for own in members]
            yield Row(name, [column.results.get(test) for column, test in zip(columns, ids, strict=True)], ids)


def line_up(columns: Sequence[Column]) -> list[Row]:
    tests = list(dict.fromkeys(test for column in columns for test in column.results))
    return list(_rows(tests, columns, (_ANY_DEVICE, _ANY_GPU)))
