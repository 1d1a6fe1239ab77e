"""`bisect`, on real venvs from a local index."""

import json
import math

import pytest

from support.command import wait_until


@pytest.mark.slow
def test_nightlies_with_gaps_and_an_interrupt(venv_desk, index, tmp_path):
    days = [day for day in range(1, 31) if day not in (3, 4, 11, 19, 20)]
    for day in days:
        index.torch("whl/nightly/cpu", f"2.16.0.dev202611{day:02}+cpu", extra=f"\nDAY = {day}")
    venv_desk.write("test_it.py", "import torch\ndef test_a(): assert torch.DAY < 21")
    ends = ("--good", "2.16.0.dev20261101", "--bad", "2.16.0.dev20261130")
    arguments = ("bisect", "cpu", *ends, "--json", "--", "test_it.py")
    process = venv_desk.start(*arguments)
    wait_until(lambda: any("20261101" in path.read_text() for path in tmp_path.glob("cache/bisect/*/steps.json")))
    process.terminate()
    first, second = venv_desk.finish(process), venv_desk(*arguments)
    finding = json.loads(second.stdout)
    assert (first.status, finding["good"], finding["bad"]) == (143, "2.16.0.dev20261118", "2.16.0.dev20261121")
    assert (list(finding["packages"]), "/compare/" in finding["commits"]) == (["torch"], True)
    assert "resuming after 2 steps" in second.stderr
    assert 2 + second.stderr.count("into a new venv") <= math.ceil(math.log2(len(days))) + 2
    assert not list(tmp_path.glob("cache/venvs/*/bin"))


@pytest.fixture
def releases(venv_desk, index):
    behaviour = {9: "BUG = 1", 10: "BUG = 1", 12: "BUG = None", 13: "BUG = 0", 14: "BUG = 0"}
    for minor, extra in behaviour.items():
        index.torch("simple", f"2.{minor}.0", extra=f"\n{extra}")
    index.torch("simple", "2.11.0", ["absent-package"])
    venv_desk.write("case.py", "import torch\nassert torch.BUG + 0 == 0, 'wrong stride'")
    return lambda good, bad: venv_desk("bisect", "cpu", "--good", good, "--bad", bad, "--script", "case.py", "--json")


@pytest.mark.slow
def test_a_fix_behind_versions_that_cannot_be_tested_leaves_a_range(releases):
    finished = releases("2.14", "2.9")
    finding = json.loads(finished.stdout)
    assert (finding["good"], finding["bad"], finding["change"], set(finding["untestable"])) == (
        "2.13.0",
        "2.10.0",
        "fix",
        {"2.11.0", "2.12.0"},
    )
    assert "That leaves a range" in finding["report"]


def test_a_bad_end_that_passes_is_refused(releases):
    finished = releases("2.13", "2.14")
    assert (finished.status, "does not fail" in finished.stderr) == (2, True), finished
