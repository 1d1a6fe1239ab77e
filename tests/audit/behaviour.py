"""Runs unchanged/ without and with `--audit`, and holds the outcomes and values of the two against each other."""

import subprocess
import sys
import tempfile
from pathlib import Path

from torchmatrix._results.analysis import audit
from torchmatrix._results.storage import load

PROJECT = Path(__file__).resolve().parent / "unchanged"


def run(out, *options):
    """Return the column, and what a test could tell of its run."""
    arguments = sys.argv[1:] or ["cpu"]
    if "--" in arguments:
        arguments = arguments[: arguments.index("--")]
    command = [sys.executable, "-m", "torchmatrix", "run", *arguments, "--project", PROJECT, "--out", out, *options]
    subprocess.run(command, check=False, stdout=subprocess.DEVNULL)
    (column,) = load.results_folder(out)
    seen = {test: (result.outcome, result.frame) for test, result in column.results.items()}
    for path in out.glob("columns/*/artifacts/digests/*"):
        seen[path.name] = path.read_text()
    return column, seen


def main():
    with tempfile.TemporaryDirectory() as folder:
        _, plain = run(Path(folder, "plain"))
        column, audited = run(Path(folder, "audited"), "--audit")
        updated_column, _ = run(Path(folder, "plain"), "--audit", "--failed")
    complaints = []
    for name in sorted(plain.keys() | audited.keys()):
        if plain.get(name) != audited.get(name):
            complaints.append(f"{name} is {plain.get(name)}, and {audited.get(name)} under the audit")
            complaints += [result.details[-3000:] for test, result in column.results.items() if test == name]
    for test, result in column.results.items():
        if not audit.was_audited(result) or result.suspects:
            complaints.append(f"{test} was not audited, or has a suspect: {result.suspects}"[:1000])
    red_tests = [
        test.rpartition("::")[2] for test, result in updated_column.results.items() if audit.was_audited(result)
    ]
    if sorted(red_tests) != ["test_a_hang", "test_an_error_of_an_operator"]:
        complaints.append(f"--audit --failed audited {red_tests}")
    print(*complaints, f"{len(complaints)} wrong in {len(plain)} outcomes and digests", sep="\n")
    print(*audit.summarize(column).unchecked, sep="\n")
    return int(bool(complaints))


sys.exit(main())
