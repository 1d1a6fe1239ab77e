"""Makes columns in memory, for tests of the matrix and its reports."""

from torchmatrix._options.model import Config
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._results.model import Column
from torchmatrix._vendors.targets import Targets

NASTY = "</script><img src=x onerror=alert(1)> | `x` [a](http://b) **c** www.d.org [red]\x1b]0;e\x07\n# f"


def column(name, cells, **facts):
    """Make a column called `VENDOR[@RELEASE][+ARCH]`. Each cell is a Result, or the name of an outcome."""
    stack, _, arch = name.partition("+")
    vendor, _, release = stack.partition("@")
    results = {}
    for test, cell in cells.items():
        if isinstance(cell, str):
            results[test] = Result(Outcome(cell))
        else:
            results[test] = cell
    facts = {"vendor": vendor, "torch": release or "2.15.0", "arch": arch or f"{vendor}-arch", **facts}
    return Column(
        name,
        results,
        facts=facts,
        packages={"torch": facts["torch"]},
        selection={"suites": [], "full": False, "pytest_args": []},
        invocation={"stack": vendor, "out": "results"},
    )


def target_column(name, cells, **facts):
    """Make a column called `STACK[@RELEASE]+TARGET`, which ran as that shipped target."""
    made = column(name, cells, **{"device": "cpu", "triton": "triton 3.9.0", **facts})
    (target,) = Targets(Config()).named([made.facts["arch"]])
    made.facts["target"] = target.as_fact()
    made.invocation["targets"] = [target.name]
    return made


def passing(tests):
    return dict.fromkeys(tests, "passed")


def failed(message, frame=""):
    return Result(Outcome.FAILED, message=message, frame=frame)


def outcomes(column):
    return {test: result.outcome for test, result in column.results.items()}


def example_columns(passing_tests=5):
    """Make three columns, with a failure on one vendor, and with markup in every place that takes text."""
    cuda = {}
    xpu = {}
    for number in range(passing_tests):
        cuda[f"t.py::test_fine[cuda-{number}]"] = Result(Outcome.PASSED, number / 1000)
        xpu[f"t.py::test_fine[xpu-{number}]"] = Result(Outcome.PASSED, number / 1000)
    cuda["t.py::test_bug[cuda]"] = "passed"
    xpu["t.py::test_bug[xpu]"] = Result(Outcome.FAILED, 1.5, "ValueError: lost a stride", "the traceback")
    cuda[NASTY] = Result(Outcome.ERROR, 0, NASTY, NASTY, link="javascript:alert(1)")
    xpu_column = column("xpu", xpu, torch="2.11.0")
    return [column("cuda", cuda), xpu_column, Column(NASTY, problems=[NASTY], notes=[NASTY], facts={NASTY: NASTY})]
