"""Joins the shards of a column, if they are shards of the same run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.coverage import union
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._results.model import MISSING, Column
from torchmatrix._results.storage.folder import Part

_MOST_SHARDS_NAMED = 10_000  # the number of shards comes from a file, and may be anything


def is_whole_column(part: Part) -> bool:
    _, shard_count = part.shard
    return shard_count == 1


def join(parts: Sequence[Part]) -> Column:
    """Make one column of its shards. A shard that is absent, or from another run, makes it incomplete."""
    reference = max(parts, key=lambda part: (part.plan is not None, part.column.started))
    if len(parts) == 1 and is_whole_column(reference):
        return reference.column
    reference_index, shard_count = reference.shard
    results = dict.fromkeys(sorted(_whole_plan(reference)), MISSING)
    problems = []
    notes = []
    coverages = []
    logs = []
    reported = set()
    for part in sorted(parts, key=lambda part: part.shard):
        index, count = part.shard
        name = f"shard {index}/{count}"
        reported.add(index)
        logs.extend(part.column.logs)
        if difference := _difference(part, reference):
            problems.append(f"{name} is left out: its {difference} differs from shard {reference_index}'s.")
            continue
        for problem in part.column.problems:
            problems.append(f"{name}: {problem}")
        notes.extend(part.column.notes)
        coverages.append(part.column.coverage)
        _add_results(results, part.column.results)
    if absent := _absent_shards(reported, shard_count):
        problems.append(f"shard {', '.join(absent)} of {shard_count} did not report.")
    return replace(
        reference.column,
        results=results,
        problems=problems,
        is_share=False,
        logs=logs,
        coverage=union(coverages),
        notes=list(dict.fromkeys(notes)),
        not_run=all(part.column.not_run for part in parts),
    )


def _whole_plan(part: Part) -> set[str]:
    if part.plan is None:
        return set()
    return {*part.plan.tests, *part.plan.elsewhere}


def _difference(part: Part, reference: Part) -> str:
    """Name what shows that two shards are from different runs. Return an empty string if nothing does."""
    _, shard_count = part.shard
    _, reference_shard_count = reference.shard
    if shard_count != reference_shard_count:
        return "number of shards"
    if part.column.source != reference.column.source:
        return "source"
    if part.column.selection != reference.column.selection:
        return "test selection"
    if _have_different_packages(part.column, reference.column):
        return "lock"
    if part.plan and reference.plan and _whole_plan(part) != _whole_plan(reference):
        return "plan"
    return ""


def _have_different_packages(first: Column, second: Column) -> bool:
    if not first.packages or not second.packages:  # one of them ended before it could list them
        return False
    return first.packages != second.packages or first.facts.get("lock_digest") != second.facts.get("lock_digest")


def _add_results(results: dict[str, Result], shard_results: Mapping[str, Result]) -> None:
    """Fill in missing results. Where two shards ran one test, keep the worse result: neither is a retry."""
    for test, result in shard_results.items():
        earlier = results.get(test, MISSING)
        is_worse = result.outcome is not Outcome.MISSING and result.outcome.severity > earlier.outcome.severity
        if earlier.outcome is Outcome.MISSING or is_worse:
            results[test] = result


def _absent_shards(reported: set[int], shard_count: int) -> list[str]:
    last = min(shard_count, _MOST_SHARDS_NAMED)
    return [str(index) for index in range(1, last + 1) if index not in reported]
