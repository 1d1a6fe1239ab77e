import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.command import wait_until
from torchmatrix._commands.bisect.failures import is_same_failure
from torchmatrix._commands.bisect.search import narrow


@given(st.integers(2, 70), st.data())
def test_the_search_finds_the_tightest_pair(count, data):
    first_bad = data.draw(st.integers(1, count - 1))
    broken = data.draw(st.sets(st.integers(1, count), max_size=10)) - {count - 1}
    asked = []

    def ask(position, _left):
        asked.append(position)
        return "skip" if position in broken else "bad" if position >= first_bad else "good"

    working = [position for position in range(count) if position not in broken]
    assert narrow(count, ask) == (max(p for p in working if p < first_bad), min(p for p in working if p >= first_bad))
    assert len(asked) == len(set(asked))
    assert broken or len(asked) <= math.ceil(math.log2(count - 1))


def test_only_the_same_failure_counts():
    wrapped = (
        "torch._dynamo.exc.BackendCompilerFailed: backend='inductor' raised:\nAssertionError: n=copy_, arg0_1 at 0x7f"
    )
    assert is_same_failure(wrapped, "Failed: AssertionError: n=copy_, arg1_1 at 0x5a")
    assert not is_same_failure(wrapped, "AssertionError: Tensor-likes are not close!")
    assert not is_same_failure("Failed: killed by SIGSEGV", "Failed: killed by SIGABRT")


def test_nightlies_with_gaps_and_an_interrupt(venv_desk, index, tmp_path):
    days = [day for day in range(1, 31) if day not in (3, 4, 11, 19, 20)]
    for day in days:
        index.torch("whl/nightly/cpu", f"2.16.0.dev202611{day:02}+cpu", extra=f"\nDAY = {day}")
    venv_desk.write("test_it.py", "import torch\ndef test_a(): assert torch.DAY < 21")
    arguments = (
        "bisect",
        "cpu",
        "--good",
        "2.16.0.dev20261101",
        "--bad",
        "2.16.0.dev20261130",
        "--json",
        "--",
        "test_it.py",
    )
    process = venv_desk.start(*arguments)
    wait_until(lambda: any("20261101" in path.read_text() for path in tmp_path.glob("cache/bisect/*/steps.json")))
    process.terminate()
    first, second = venv_desk.finish(process), venv_desk(*arguments)
    found = json.loads(second.stdout)
    assert (first.status, found["good"], found["bad"]) == (143, "2.16.0.dev20261118", "2.16.0.dev20261121")
    assert (list(found["packages"]), "/compare/" in found["commits"]) == (["torch"], True)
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


def test_a_fix_behind_versions_that_cannot_be_tested_leaves_a_range(releases):
    finished = releases("2.14", "2.9")
    found = json.loads(finished.stdout)
    assert (found["good"], found["bad"], found["change"], set(found["untestable"])) == (
        "2.13.0",
        "2.10.0",
        "fix",
        {"2.11.0", "2.12.0"},
    )
    assert "That leaves a range" in found["report"]


@pytest.mark.parametrize(
    ("good", "bad", "complaint"), [("2.13", "2.14", "does not fail"), ("2.9", "2.10", "fails too")]
)
def test_both_ends_are_confirmed(releases, good, bad, complaint):
    finished = releases(good, bad)
    assert (finished.status, complaint in finished.stderr) == (2, True), finished
