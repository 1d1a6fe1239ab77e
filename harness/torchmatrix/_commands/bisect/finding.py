"""What a search found, as data and as text for a bug report."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from packaging.version import Version

from torchmatrix._commands.bisect.steps import Step
from torchmatrix._report.markdown import code_block
from torchmatrix._results.analysis.baseline import package_changes

_FACTS_SHOWN = ("vendor", "build", "python", "os", "cpu", "arch", "driver")
_FAILURES_SHOWN = 3
_LONGEST_MESSAGE = 1000


@dataclass(frozen=True)
class Finding:
    """The fields are the keys that `--json` prints."""

    good: str
    bad: str
    change: str  # "break" or "fix"
    untestable: Mapping[str, str]  # why each version between the two was skipped
    failures: Mapping[str, str]
    packages: Mapping[str, tuple[str | None, str | None]]  # the older and the newer version
    commits: str | None
    environment: Mapping[str, object]
    target: Mapping[str, object] | None = None  # the absent GPU that the tests ran as


def make(
    good: str, bad: str, steps: Mapping[str, Step], untestable: Mapping[str, str], targets: Mapping[str, str]
) -> Finding:
    """Compare the steps of two neighbouring versions. `targets` are the tests that the search followed."""
    if Version(good) < Version(bad):
        change = "break"
        older, newer = steps[good], steps[bad]
    else:
        change = "fix"
        older, newer = steps[bad], steps[good]
    return Finding(
        good=good,
        bad=bad,
        change=change,
        untestable=untestable,
        failures={test: message for test, message in steps[bad].failed.items() if test in targets},
        packages=package_changes(older.packages, newer.packages),
        commits=_compare_link(older, newer),
        environment={name: steps[bad].facts.get(name) for name in _FACTS_SHOWN},
        target=steps[bad].facts.get("target"),
    )


def _compare_link(older: Step, newer: Step) -> str | None:
    commit_range = f"{older.facts.get('torch_commit')}...{newer.facts.get('torch_commit')}"
    if not re.fullmatch(r"[0-9a-f]{40}\.\.\.[0-9a-f]{40}", commit_range):
        return None
    return f"https://github.com/pytorch/pytorch/compare/{commit_range}"


def bug_report(finding: Finding, reproducer: str) -> str:
    """Write the finding as Markdown. `reproducer` is the script or the pytest command."""
    if finding.change == "break":
        lines = [f"Works in torch {finding.good}, and fails in {finding.bad}."]
    else:
        lines = [f"Fails in torch {finding.bad}, and is fixed in {finding.good}."]
    if finding.target:
        lines.append(
            f"This was found with no GPU, by compiling the kernels for {finding.target['arch']} and checking them "
            f"against the limits of {finding.target['card']}. Values were not checked."
        )
    if finding.untestable:
        reasons = [f"{version}: {reason}" for version, reason in finding.untestable.items()]
        lines.append("That leaves a range, because these versions between them could not be tested:")
        lines.append(code_block("\n".join(reasons)))
    if finding.commits:
        lines.append(f"Commits: {finding.commits}")
    lines += ["\nTo reproduce:", code_block(reproducer)]

    messages = [message[:_LONGEST_MESSAGE] for message in finding.failures.values()]
    lines += [f"On {finding.bad}:", code_block("\n".join(messages[:_FAILURES_SHOWN]))]

    changes = []
    for name, (older, newer) in finding.packages.items():
        changes.append(f"{name}: {older or 'absent'} -> {newer or 'absent'}")
    lines += ["Packages that differ, from the older to the newer:", code_block("\n".join(changes))]
    lines.append("; ".join(f"{name}: {value}" for name, value in finding.environment.items() if value))
    return "\n".join(lines)
