"""The full indexing suite with every lever, against plain xdist. It also checks that no outcome has changed."""

import json
import re
import shutil
import sys

import junitparser

from benchmarks.timing import CORES, Stack, versus
from torchmatrix._base.files import bundled

CRASH = re.compile(r"Crash: |worker '\w+' crashed")


def gist(outcome, message):
    """For a failure, its stage and what differs: `Inductor: put: strides`."""
    if outcome in ("passed", "skipped"):
        return outcome
    return "crashed" if CRASH.search(message) else " ".join(message.partition("Disagreement: ")[2].split()[:3])


def plain_outcomes(junit):
    found = {}
    for case in (case for suite in junitparser.JUnitXml.fromfile(str(junit)) for case in suite):
        outcome = "skipped" if case.is_skipped else "passed" if case.is_passed else "failed"
        found[case.name] = gist(outcome, " ".join(result.message or "" for result in case.result))
    return found


def stored_outcomes(results):
    tests = json.loads((results / "report.json").read_text())["tests"]
    return {
        test["id"].rpartition("::")[2]: gist(cell["outcome"], cell.get("message", ""))
        for test in tests
        for cell in test["results"].values()
    }


def measure(folder, options):
    stack, selection = Stack(folder, options), ("-k", options.keyword)
    shutil.copytree(bundled("suites"), suites := folder / "suites")
    times, outcomes = {}, {}
    for run in ("cold", "second"):
        arguments = ("--suite", "indexing", "--full", "--out", run, "--", *selection)
        times[run], outcomes[run] = stack.harness(folder, *arguments, statuses=[0, 1]), stored_outcomes(folder / run)
    yield versus("second run", times["second"], times["cold"], "the cold one")
    arguments = ("indexing", "-n", CORES, "--max-worker-restart", 100, "--junitxml", folder / "plain.xml", *selection)
    theirs = stack.plain(suites, *arguments, env={"TORCHMATRIX_FULL": "1"}, statuses=[0, 1])
    plain = plain_outcomes(folder / "plain.xml")
    yield versus(f"{len(plain):,} cases, cold", times["cold"], theirs, f"pytest -n {CORES}")
    outcomes["plain"] = plain
    changed = [
        f"{test}: {seen}"
        for test in sorted(set().union(*outcomes.values()))
        if len(set((seen := {run: found.get(test) for run, found in outcomes.items()}).values())) > 1
    ]
    if changed:
        sys.exit("\n".join([f"{len(changed)} outcomes differ between the runs:", *changed]))
    yield f"all three runs agree, on {sum(found not in ('passed', 'skipped') for found in plain.values())} failures too"
