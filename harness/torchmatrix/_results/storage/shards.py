"""Joins the shards of a column, if they are shards of the same run."""

from collections.abc import Sequence
from dataclasses import replace

from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import RED
from torchmatrix._results.model import MISSING, Column
from torchmatrix._results.storage.folder import Part


def _whole_plan(part: Part) -> frozenset[str]:
    return frozenset([*part.plan.tests, *part.plan.elsewhere]) if part.plan else frozenset()


def _disagreement(part: Part, reference: Part) -> str:
    ours, theirs = part.column, reference.column
    if part.shard[1] != reference.shard[1]:
        return "number of shards"
    if ours.source != theirs.source:
        return "source"
    if ours.selection != theirs.selection:
        return "test selection"
    if (
        ours.packages
        and theirs.packages
        and (ours.facts.get("lock_digest"), ours.packages) != (theirs.facts.get("lock_digest"), theirs.packages)
    ):
        return "lock"
    return "plan" if part.plan and reference.plan and _whole_plan(part) != _whole_plan(reference) else ""


def _rank(result: Result) -> int:
    return 2 if result.outcome in RED else 0 if result.outcome == "missing" else 1


def join(parts: Sequence[Part]) -> Column:
    reference = max(parts, key=lambda part: (part.plan is not None, part.column.started))
    count = reference.shard[1]
    if count == 1 and len(parts) == 1:
        return reference.column
    results = dict.fromkeys(sorted(_whole_plan(reference)), MISSING)
    problems, notes, present = [], [], set()
    for part in sorted(parts, key=lambda part: part.shard):
        name = f"shard {part.shard[0]}/{part.shard[1]}"
        if difference := _disagreement(part, reference):
            problems.append(f"{name} is left out: its {difference} differs from shard {reference.shard[0]}'s.")
        else:
            problems += [f"{name}: {problem}" for problem in part.column.problems]
            notes += part.column.notes
            for test, result in part.column.results.items():
                results[test] = max(results.get(test, MISSING), result, key=_rank)
        present.add(part.shard[0])
    absent = [str(index) for index in range(1, min(count, 10_000) + 1) if index not in present]
    if absent:
        problems.append(f"shard {', '.join(absent)} of {count} did not report.")
    return replace(
        reference.column,
        results=results,
        problems=problems,
        is_share=False,
        notes=list(dict.fromkeys(notes)),
        not_run=all(part.column.not_run for part in parts),
    )
