"""`bisect` confirms the two ends, and then searches between them."""

import json
import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from torchmatrix._base.errors import BuildError, Exit, UsageError
from torchmatrix._base.files import digest
from torchmatrix._base.locations import cache_folder
from torchmatrix._base.processes import acquire_lock, interrupts
from torchmatrix._base.text import first_line, plural, read_text
from torchmatrix._commands.bisect import finding, search, versions
from torchmatrix._commands.bisect.failures import is_same_failure
from torchmatrix._commands.bisect.finding import Finding
from torchmatrix._commands.bisect.steps import Step, Steps
from torchmatrix._report import terminal
from torchmatrix._results.analysis import causes
from torchmatrix._run import pytest_args
from torchmatrix._run.plan import ColumnPlan, plan_columns, too_many_columns
from torchmatrix._run.progress import Display
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.ownership import remove_tree
from torchmatrix._stacks.catalog import parse_release
from torchmatrix._stacks.reference import parse_reference
from torchmatrix._vendors.targets import NONE


class Judgement(NamedTuple):
    answer: search.Answer
    skip_reason: str = ""


def bisect(workspace: Workspace) -> Exit:
    workspace = workspace.with_flags(stacks=[workspace.typed.searched_stack])
    options = workspace.options
    good = parse_release(options.good)
    bad = parse_release(options.bad)
    if parse_reference(options.searched_stack).release is not None or good.public == bad.public:
        raise UsageError("name the stack without a release, and give two different versions as --good and --bad.")
    if bool(options.script) == bool(options.typed_pytest_args or options.suite):
        raise UsageError("say what to try: either --script FILE, or pytest arguments after `--`.")
    pytest_args.check_typed(workspace.options)
    script = None
    if options.script:
        script = read_text(options.script)

    plan = _searched_column(workspace)
    # Every step must take the same values, whatever `leave-out` says of its release.
    whole_id = replace(parse_reference(options.searched_stack), values=plan.stack.axes)
    workspace = workspace.with_flags(stacks=[str(whole_id)], targets=plan.options.targets or [NONE])
    if plan.target:
        plan_columns(workspace.with_flags(releases=[options.good]))  # it refuses a release that has no targets
    ordered = versions.between(plan.stack.reference, good, bad, _platform(plan), workspace)
    result = _search_or_resume(workspace, script, ordered)

    reproducer = script or shlex.join(["pytest", *options.typed_pytest_args])
    report = finding.bug_report(result, reproducer.rstrip())
    if options.as_json:
        print(json.dumps({**vars(result), "report": report}, indent=1))
    else:
        terminal.say(terminal.console(), f"\n{report}")
    return Exit.OK


def _searched_column(workspace: Workspace) -> ColumnPlan:
    """Plan the one column to search. An axis whose values choose the release does not apply."""
    plans = plan_columns(workspace.with_flags(releases=[workspace.options.bad]))
    if len(plans) == 1:
        return plans[0]
    ids = [plan.id.replace(f"@{workspace.options.bad}", "", 1) for plan in plans]
    raise too_many_columns("bisect", ids)


def _platform(plan: ColumnPlan) -> str:
    """Return the platform whose wheels are searched. Raise if the stack cannot be searched here."""
    if plan.unreachable:
        raise BuildError(plan.unreachable)
    if plan.no_device:
        raise BuildError(f"{plan.no_device} Add `--device cpu`, or `--as TARGET`, to search without a GPU.")
    target = plan.runtime.target(plan.stack)
    if target is None:
        raise UsageError("`bisect` installs versions, and `--runtime current` installs nothing. Use docker or venv.")
    return target.platform


def _search_folder(workspace: Workspace, script: str | None) -> Path:
    """Return a folder that only the same search, of the same code, gets again."""
    source = ""
    if workspace.options.project or script is None:
        source = workspace.project.digest
    options = workspace.options.model_dump(exclude={"restart", "as_json"})
    return cache_folder("bisect") / digest(script, source, options)


def _search_or_resume(workspace: Workspace, script: str | None, ordered: Sequence[str]) -> Finding:
    folder = _search_folder(workspace, script)
    with interrupts.deferred(), acquire_lock(folder.with_suffix(".lock")), Display().shown() as display:
        if workspace.options.restart:
            remove_tree(folder)
        folder.mkdir(exist_ok=True)
        steps = Steps(workspace, script, folder, display)
        opening = f"{plural(len(ordered), 'version')} from {ordered[0]} to {ordered[-1]}"
        if steps.done:
            opening += f"; resuming after {plural(len(steps.done), 'step')}"
        display.say(opening)
        try:
            result = _search(steps, ordered, display)
        except UsageError:
            remove_tree(folder)  # ends that proved wrong must be tried afresh
            raise
        remove_tree(folder)
    return result


def _search(steps: Steps, ordered: Sequence[str], display: Display) -> Finding:
    targets = confirm_ends(steps, ordered[0], ordered[-1], display)
    only = []
    if all("::" in test for test in targets):  # the row of a module that cannot be imported selects no test
        only = list(targets)
    skip_reasons = {}

    def ask(position: int, untried: int) -> search.Answer:
        version = ordered[position]
        steps_left = math.ceil(math.log2(untried + 1))
        display.say(f"{plural(untried, 'version')} left, about {plural(steps_left, 'step')}: trying {version}")
        judgement = judge(steps.take(version, only), targets)
        if judgement.answer == "skip":
            skip_reasons[version] = judgement.skip_reason
            display.say(f"{version} is skipped: {judgement.skip_reason}", "bold")
        else:
            display.say(f"{version} is {judgement.answer}", "bold")
        return judgement.answer

    good, bad = search.narrow(len(ordered), ask)
    untestable = {version: skip_reasons[version] for version in ordered[good + 1 : bad]}
    return finding.make(ordered[good], ordered[bad], steps.done, untestable, targets)


def confirm_ends(steps: Steps, good: str, bad: str, display: Display) -> dict[str, str]:
    """Return the tests that fail at the bad end and pass at the good one, with their messages."""
    at_bad = steps.take(bad)
    if not at_bad.failed:
        if at_bad.problem:
            raise BuildError(f"the bad end, {bad}, cannot be tested: {at_bad.problem}")
        raise UsageError(f"the bad end, {bad}, does not fail. Check the ends; for a flaky failure, add --repeat.")
    display.say(f"{bad} is bad: {causes.headline(at_bad.first_failure)}", "bold")

    at_good = steps.take(good)
    targets = {test: message for test, message in at_bad.failed.items() if at_good.passes(test)}
    if not targets:
        if at_good.failed:
            raise UsageError(f"the good end, {good}, fails too: {causes.headline(at_good.first_failure)}")
        reason = at_good.problem or "it skips the tests that fail"
        raise BuildError(f"the good end, {good}, cannot be tested: {reason}")
    display.say(f"{good} is good", "bold")
    return targets


def judge(step: Step, targets: Mapping[str, str]) -> Judgement:
    """Call a version bad only if a target fails as it did at the bad end, and good only if every target passes."""
    for test, message in targets.items():
        if test in step.failed and is_same_failure(message, step.failed[test]):
            return Judgement("bad")
    if all(step.passes(test) for test in targets):
        return Judgement("good")
    if step.first_failure:
        return Judgement("skip", f"it fails in another way: {causes.headline(step.first_failure)}")
    return Judgement("skip", first_line(step.problem) or "the test did not run")
