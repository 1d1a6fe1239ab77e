"""Chooses the tests of one pytest session. The first session also makes the job's plan."""

from __future__ import annotations

import pytest

from ..compat import plugin_internals
from ..processes.context import ProcessContext
from ..processes.records import Collected, Planned
from ..scheduling import planning
from . import groups


def choose_tests(context: ProcessContext, config: pytest.Config, collected: Collected) -> list[str]:
    """Return the collected tests that this session is to run, in their order."""
    if context.round.has_plan:
        available = set(collected.tests)
        tests = [test for test in context.round.tests if test in available]
        completes_the_suite = context.round.completes_the_suite
    else:
        plan = _make_plan(context, collected)
        context.journal.write(plan)
        chosen = set(plan.tests).difference(plan.alone)
        tests = [test for test in collected.tests if test in chosen]
        completes_the_suite = len(tests) == len(collected.tests)
    if not completes_the_suite:  # it is our doing that some code is not covered yet
        plugin_internals.waive_coverage_threshold(config)
    return tests


def _make_plan(context: ProcessContext, collected: Collected) -> Planned:
    job = context.folder.job
    wanted = _wanted_tests(context, collected)
    units = planning.units(wanted, collected.groups)
    own_share = planning.shard(units, job.shard.index, job.shard.count, job.shard.durations)
    tests = [test for test in wanted if test in own_share]
    elsewhere = [test for test in wanted if test not in own_share]
    alone = []
    if context.is_controller:
        alone = planning.with_their_groups([*collected.alone, *job.run_alone], tests, collected.groups)
    return Planned(collected, tuple(tests), tuple(elsewhere), tuple(alone))


def _wanted_tests(context: ProcessContext, collected: Collected) -> list[str]:
    """Apply `--only`. A name that matches nothing is planned all the same, so that it shows as missing."""
    options = context.folder.options
    if not options.only:
        return list(collected.tests)
    wanted = planning.at_or_below(options.only, collected.tests)
    if options.failed:  # a fix may have renamed or removed a test, and a test needs those that it depends on
        related = {test: group for test, group in collected.groups.items() if groups.is_of_related_tests(group)}
        return planning.with_their_groups(wanted, collected.tests, related)
    available = set(wanted)
    for name in dict.fromkeys(options.only):
        if name not in available and not planning.at_or_below([name], wanted):
            wanted.append(name)
    return wanted
