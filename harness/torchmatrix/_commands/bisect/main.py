"""`bisect`."""

import json
import math
import re
import shlex
from typing import Any

from packaging.version import Version

from torchmatrix._base.errors import BuildError, Exit, UsageError
from torchmatrix._base.files import cache_folder, digest
from torchmatrix._base.processes import holding, interrupts
from torchmatrix._base.text import first_line, plural, read_text
from torchmatrix._commands.bisect import search, versions
from torchmatrix._commands.bisect.steps import Step, Steps, is_same_failure
from torchmatrix._options.model import Options
from torchmatrix._report import terminal
from torchmatrix._report.markdown import code_block
from torchmatrix._results.analysis import causes
from torchmatrix._results.analysis.baseline import package_changes
from torchmatrix._run import jobs
from torchmatrix._run.plan import plan_columns
from torchmatrix._run.progress import Display
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.ownership import remove_tree
from torchmatrix._stacks.catalog import parse_release


def _confirm(steps: Steps, good: str, bad: str, display: Display) -> dict[str, str]:
    """The tests that fail at the bad end and pass at the good one, with their messages."""
    at_bad = steps.take(bad, [])
    if not at_bad.failed:
        if at_bad.problem:
            raise BuildError(f"the bad end, {bad}, cannot be tested: {at_bad.problem}")
        raise UsageError(f"the bad end, {bad}, does not fail. Check the ends; for a flaky failure, add --repeat.")
    display.say(f"{bad} is bad: {causes.headline(next(iter(at_bad.failed.values())))}", "bold")
    at_good = steps.take(good, [])
    if not (targets := {test: message for test, message in at_bad.failed.items() if _passes(test, at_good)}):
        if not at_good.failed:
            raise BuildError(
                f"the good end, {good}, cannot be tested: {at_good.problem or 'it skips the tests that fail'}"
            )
        raise UsageError(f"the good end, {good}, fails too: {causes.headline(next(iter(at_good.failed.values())))}")
    display.say(f"{good} is good", "bold")
    return targets


def _passes(test: str, step: Step) -> bool:
    # A module that cannot be imported is a row of its own, and has none once it can.
    return test in step.passed or (
        test not in step.failed and any(found.startswith(f"{test}::") for found in step.passed)
    )


def _judge(step: Step, targets: dict[str, str]) -> tuple[search.Answer, str]:
    if any(is_same_failure(message, step.failed[test]) for test, message in targets.items() if test in step.failed):
        return "bad", ""
    if all(_passes(test, step) for test in targets):
        return "good", ""
    other = next(iter(step.failed.values()), "")
    return "skip", f"it fails in another way: {causes.headline(other)}" if other else first_line(
        step.problem
    ) or "the test did not run"


def _find(steps: Steps, ordered: list[str], display: Display) -> dict[str, Any]:
    targets = _confirm(steps, ordered[0], ordered[-1], display)
    only = list(targets) if all("::" in test for test in targets) else []
    skipped: dict[str, str] = {}

    def ask(position: int, left: int) -> search.Answer:
        version = ordered[position]
        display.say(
            f"{plural(left, 'version')} left, about {plural(math.ceil(math.log2(left + 1)), 'step')}: trying {version}"
        )
        answer, why = _judge(steps.take(version, only), targets)
        if answer == "skip":
            skipped[version] = why
        display.say(f"{version} is skipped: {why}" if why else f"{version} is {answer}", "bold")
        return answer

    low, high = search.narrow(len(ordered), ask)
    good, bad = ordered[low], ordered[high]
    older, newer = (steps.done[version] for version in sorted((good, bad), key=Version))
    commits = [str(step.facts.get("torch_commit", "")) for step in (older, newer)]
    has_commits = all(re.fullmatch(r"[0-9a-f]{40}", commit) for commit in commits)
    return {
        "good": good,
        "bad": bad,
        "change": "break" if Version(good) < Version(bad) else "fix",
        "untestable": {version: skipped[version] for version in ordered[low + 1 : high]},
        "failures": {test: message for test, message in steps.done[bad].failed.items() if test in targets},
        "packages": package_changes(older.packages, newer.packages),
        "commits": f"https://github.com/pytorch/pytorch/compare/{commits[0]}...{commits[1]}" if has_commits else None,
        "environment": {
            key: steps.done[bad].facts.get(key) for key in ("vendor", "build", "python", "os", "cpu", "arch", "driver")
        },
    }


def _bug_report(found: dict[str, Any], options: Options, script: str | None) -> str:
    good, bad = found["good"], found["bad"]
    lines = [
        f"Works in torch {good}, and fails in {bad}."
        if found["change"] == "break"
        else f"Fails in torch {bad}, and is fixed in {good}."
    ]
    if found["untestable"]:
        lines.append("That leaves a range, because these versions between them could not be tested:")
        lines.append(code_block("\n".join(f"{version}: {why}" for version, why in found["untestable"].items())))
    lines += [f"Commits: {found['commits']}"] if found["commits"] else []
    lines += [
        "\nTo reproduce:",
        code_block(script.rstrip() if script else shlex.join(["pytest", *options.typed_pytest_args])),
    ]
    lines += [f"On {bad}:", code_block("\n".join(message[:1000] for message in list(found["failures"].values())[:3]))]
    changes = [f"{name}: {old or 'absent'} -> {new or 'absent'}" for name, (old, new) in found["packages"].items()]
    lines += ["Packages that differ, from the older to the newer:", code_block("\n".join(changes))]
    return "\n".join([*lines, "; ".join(f"{key}: {value}" for key, value in found["environment"].items() if value)])


def bisect(workspace: Workspace) -> Exit:
    options = workspace.options
    name = options.searched_stack
    good, bad = parse_release(options.good), parse_release(options.bad)
    if "@" in name or good.public == bad.public:
        raise UsageError("name the stack without a release, and give two different versions as --good and --bad.")
    if bool(options.script) == bool(options.typed_pytest_args or options.suite):
        raise UsageError("say what to try: either --script FILE, or pytest arguments after `--`.")
    script = read_text(options.script) if options.script else None
    workspace = workspace.with_flags(stacks=[name])
    jobs.check_pytest_args(workspace)
    plan = plan_columns(workspace)[0]
    if plan.no_device or plan.unreachable:
        raise BuildError(plan.unreachable or f"{plan.no_device} Add `--device cpu` to search without a GPU.")
    if (target := plan.runtime.target(plan.stack)) is None:
        raise UsageError("`bisect` installs versions, and `--runtime current` installs nothing. Use docker or venv.")
    ordered = versions.between(name, good, bad, target.platform, workspace)
    source = workspace.project.digest if options.project or script is None else ""
    folder = cache_folder("bisect") / digest(script, source, options.model_dump(exclude={"restart", "as_json"}))
    with interrupts.deferred(), holding(folder.with_suffix(".lock")), Display().shown() as display:
        if options.restart:
            remove_tree(folder)
        folder.mkdir(exist_ok=True)
        steps = Steps(workspace, script.encode() if script is not None else None, options.repeat, folder, display)
        display.say(
            f"{plural(len(ordered), 'version')} from {good} to {bad}"
            + (f"; resuming after {plural(len(steps.done), 'step')}" if steps.done else "")
        )
        try:
            found = _find(steps, ordered, display)
        except UsageError:
            remove_tree(folder)  # ends that proved wrong must be tried afresh
            raise
        remove_tree(folder)
    found["report"] = _bug_report(found, options, script)
    if options.as_json:
        print(json.dumps(found, indent=1))
    else:
        terminal.say(terminal.console(), f"\n{found['report']}")
    return Exit.OK
