"""Finds, in a kernel's Triton IR, which of its pointer arguments it may write through."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field

_VALUE = re.compile(r"%[\w$.-]+")
_POINTER_PARAMETER = re.compile(r"(%[\w$.-]+): !tt\.(?:ptr|tensordesc)<")
_CARRIED_VALUE = re.compile(r"(%[\w$.-]+) = (%[\w$.-]+)")
_LOAD = re.compile(r"\btt\.(load|descriptor_load|descriptor_gather)\b")
_STORE = re.compile(r"\btt\.(store|atomic_\w+|descriptor_(store|reduce|scatter))\b")
_OPAQUE_WRITE = re.compile(r"\btt\.call\b|pure = false")
_HANDS_BACK = re.compile(r"\bscf\.(yield|condition)\b")


@dataclass
class _Region:
    """A loop or a branch, with the values that its body hands back to."""

    results: list[str] = field(default_factory=list)
    carried: list[str] = field(default_factory=list)


def written_pointers(ir: str) -> list[bool]:
    """Tell for each pointer or descriptor among the parameters whether a store can reach it. In doubt, one can."""
    header, _, body = ir.partition("tt.func public")[2].partition("\n")
    flow = _DataFlow()
    for line in body.splitlines():
        flow.read(line)
    reached = flow.sources_of_addresses()
    return [name in reached for name in _POINTER_PARAMETER.findall(header)]


class _DataFlow:
    def __init__(self) -> None:
        self._sources: dict[str, list[str]] = defaultdict(list)  # what each value is computed from
        self._addresses: list[str] = []
        self._regions: dict[int, _Region] = defaultdict(_Region)  # by their indentation

    def read(self, line: str) -> None:
        indentation = len(line) - len(line.lstrip())
        results, operands = _results_and_operands(line)
        if _STORE.search(line):
            self._addresses.extend(operands[:1])
        elif _HANDS_BACK.search(line):
            region = self._regions[indentation - 2]
            self._connect(region.results, operands)
            for name, value in zip(region.carried, operands):
                self._sources[name].append(value)
        elif line.lstrip().startswith("^"):  # the body of a `while` takes what its condition hands back
            self._connect(operands, self._regions[indentation].results)
        elif not _LOAD.search(line):
            self._read_other(line, indentation, results, operands)

    def _read_other(self, line: str, indentation: int, results: list[str], operands: list[str]) -> None:
        self._connect(results, operands)
        if _OPAQUE_WRITE.search(line):
            self._addresses.extend(operands)
        if "scf." in line:
            first_values = dict(_CARRIED_VALUE.findall(line.partition("scf.")[2].partition("(")[2]))
            for name, value in first_values.items():
                self._sources[name].append(value)
            self._regions[indentation] = _Region(results, list(first_values))

    def _connect(self, names: list[str], sources: list[str]) -> None:
        for name in names:
            self._sources[name].extend(sources)

    def sources_of_addresses(self) -> set[str]:
        reached = set()
        waiting = list(self._addresses)
        while waiting:
            value = waiting.pop()
            if value not in reached:
                reached.add(value)
                waiting.extend(self._sources[value])
        return reached


def _results_and_operands(line: str) -> tuple[list[str], list[str]]:
    if not line.lstrip().startswith("%"):
        return [], _VALUE.findall(line)
    results, _, operation = line.partition(" = ")
    return _VALUE.findall(results), _VALUE.findall(operation)
