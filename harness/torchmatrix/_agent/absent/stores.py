"""Finds, in a kernel's Triton IR, which of its pointer arguments it may write through."""

from __future__ import annotations

import re
from collections import defaultdict

_VALUE = re.compile(r"%[\w$.-]+")
_POINTER_PARAMETER = re.compile(r"(%[\w$.-]+): !tt\.(?:ptr|tensordesc)<")
_CARRIED_VALUE = re.compile(r"(%[\w$.-]+) = (%[\w$.-]+)")
_LOAD = re.compile(r"\btt\.(load|descriptor_load|descriptor_gather)\b")
_STORE = re.compile(r"\btt\.(store|atomic_\w+|descriptor_(store|reduce|scatter))\b")
_OPAQUE_WRITE = re.compile(r"\btt\.call\b|pure = false")
_HANDS_BACK = re.compile(r"\bscf\.(yield|condition)\b")


def written_pointers(ir: str) -> list[bool]:
    """Tell for each pointer or descriptor among the parameters whether a store can reach it. In doubt, one can."""
    header, _, body = ir.partition("tt.func public")[2].partition("\n")
    sources, destinations = _data_flow(body)
    reached = set()
    while destinations:
        value = destinations.pop()
        if value not in reached:
            reached.add(value)
            destinations.extend(sources[value])
    return [name in reached for name in _POINTER_PARAMETER.findall(header)]


def _data_flow(body: str) -> tuple[dict[str, list[str]], list[str]]:
    """Return the values that each value is computed from, and the addresses that are stored to."""
    sources: dict[str, list[str]] = defaultdict(list)
    destinations = []
    owners: dict[int, list[str]] = defaultdict(list)  # what the open region at each indentation hands back to
    for line in body.splitlines():
        indentation = len(line) - len(line.lstrip())
        results, operands = _results_and_operands(line)
        if _STORE.search(line):
            destinations.extend(operands[:1])
        elif _OPAQUE_WRITE.search(line):
            destinations.extend(operands)
        if _LOAD.search(line) or _STORE.search(line):
            continue
        if _HANDS_BACK.search(line):
            results = owners[indentation - 2]
        elif line.lstrip().startswith("^"):  # the second region of a `while` takes what the first hands back
            results, operands = operands, list(owners[indentation])
        elif "scf." in line:
            carried = _CARRIED_VALUE.findall(line)
            for name, first_value in carried:
                sources[name].append(first_value)
            owners[indentation] = results + [name for name, _ in carried]
        for name in results:
            sources[name].extend(operands)
    return sources, destinations


def _results_and_operands(line: str) -> tuple[list[str], list[str]]:
    if not line.lstrip().startswith("%"):
        return [], _VALUE.findall(line)
    results, _, operation = line.partition(" = ")
    return _VALUE.findall(results), _VALUE.findall(operation)
