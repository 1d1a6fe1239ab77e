"""Audits the cases in project/, and holds the suspects against what each test's id says must be found.

Arguments go to `torchmatrix run`, so `cuda -- case_models.py` checks the models on an NVIDIA GPU.
"""

import contextlib
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from torchmatrix._protocol import measurements
from torchmatrix._protocol.outcome import RED, Outcome
from torchmatrix._results.analysis import audit
from torchmatrix._results.storage import load

PROJECT = Path(__file__).resolve().parent / "project"
EXPECTATION = re.compile(r"\[(?P<operator>\w+\.\w+)(?: (?P<cause>\w+))?")


def complaint_about(test, result):
    """Return what is wrong with a test's audit, or nothing."""
    if result.outcome in RED:
        return f"{result.outcome.value}: {result.message[:500]}\n{result.details[:1500]}\n{result.details[-1500:]}"
    if result.outcome is Outcome.SKIPPED:
        return ""
    if result.outcome is Outcome.MISSING:
        return "it did not run"
    if "::test_clean" in test:
        if result.suspects:
            return "a false alarm"
        return ""
    expected = EXPECTATION.search(test)
    if not result.suspects or expected["operator"] not in result.suspects[0].operator.split(" + "):
        return f"{expected['operator']} is not the first suspect"
    first = result.suspects[0]
    if len(result.suspects) > 1 and "foreach" not in first.operator:
        return "other operators are blamed too"
    if (expected["cause"] or "") not in first.cause or (first.cause and not expected["cause"]):
        return "the cause is wrong"
    if not first.source.partition(":")[0].endswith(".py") or not (first.script or "no script" in first.message):
        return "the source line or the script is missing"
    return ""


def show_suspects(result):
    for suspect in result.suspects:
        print(f"    {suspect.operator} ({suspect.stage}) {suspect.error:g} at {suspect.source}: {suspect.message}")
        print(f"      {suspect.cause} {'; '.join(suspect.inputs.splitlines())[:400]}")


def show_figures(column):
    """Print the largest errors of the clean tests, which show how near a bound is to a false alarm."""
    largest = defaultdict(dict)
    for test, result in column.results.items():
        if "::test_clean" in test and not result.suspects:
            precision = "half" if re.search("float16|autocast", test) else "full"
            for operator, error in measurements.by_subject(result.measurements, measurements.ERROR).items():
                largest[precision][operator] = max(error, largest[precision].get(operator, 0))
    for precision, errors in largest.items():
        worst = sorted(errors, key=errors.get, reverse=True)[:25]
        print(
            f"Largest clean errors in {precision} precision:", ", ".join(f"{name} {errors[name]:g}" for name in worst)
        )
    summary = audit.summarize(column)
    print(f"{summary.checked_calls:,} calls were checked in {summary.seconds:.0f} s. Not checked:")
    for entry in summary.unchecked:
        print(f"    {entry.calls} x {entry.operator}: {entry.reason}")


def check_column(column):
    complaints = len(column.problems)
    for test, result in column.results.items():
        if complaint := complaint_about(test, result):
            complaints += 1
            print(f"WRONG {test}: {complaint}")
            show_suspects(result)
        elif result.suspects:
            print(f"found {test}: {result.suspects[0].operator} {result.suspects[0].error:g}")
    if audit.summarize(column):
        show_figures(column)
    print(f"{column.id}: {complaints} wrong in {len(column.results)} tests", *column.problems, *column.notes)
    return complaints


def main():
    with tempfile.TemporaryDirectory() as folder:
        arguments = sys.argv[1:] or ["cpu"]
        out = folder
        if "--out" in arguments:
            out = arguments[arguments.index("--out") + 1]
        else:
            arguments = ["--out", out, *arguments]
        command = [sys.executable, "-m", "torchmatrix", "run", "--audit", "--project", PROJECT, *arguments]
        with contextlib.suppress(KeyboardInterrupt):  # what has run so far is still worth a look
            subprocess.run(command, check=False, stdout=subprocess.DEVNULL)
        columns = load.results_folder(Path(out))
        return int(not columns or sum(map(check_column, columns)) > 0)


sys.exit(main())
