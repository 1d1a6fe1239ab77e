"""`run --failed` on stored columns, with a table of outcomes in the place of pytest."""

from dataclasses import dataclass, field

import pytest

from support.columns import outcomes
from torchmatrix._agent.scheduling.planning import at_or_below
from torchmatrix._base.errors import UsageError
from torchmatrix._commands.dry_run import dry_run
from torchmatrix._protocol.attempts import SESSION_ROW, WORKER_ROW, Attempt
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._results.storage import folder
from torchmatrix._results.storage.record import ColumnRecord, Invocation
from torchmatrix._results.storage.writer import ColumnWriter
from torchmatrix._run import failed
from torchmatrix._run.execute import RunSummary
from torchmatrix._run.progress import Display
from torchmatrix._stacks.reference import parse_reference

OK, BAD, OTHER = "a.py::test_ok", "a.py::test_bad", "b.py::test_other"


def store(path, cells, *, has_plan=True, problems=()):
    invocation = Invocation(stack=path.name, axes=parse_reference(path.name).values, runtime="current")
    record = ColumnRecord(id=path.name, invocation=invocation, problems=list(problems))
    if path.name.startswith("cpu+sm_"):
        invocation.stack, _, arch = path.name.partition("+")
        invocation.targets = [arch]
        record.facts["target"] = {"arch": arch}
    writer = ColumnWriter(path, record)
    if has_plan:
        writer.set_plan([test for test in cells if "::" in test], [])
    for test, outcome in cells.items():
        writer.add_attempt(Attempt(test, Outcome(outcome)))
    writer.finish()


@dataclass
class Suite:
    cells: dict = field(default_factory=dict)
    problems: list = field(default_factory=list)
    runs: list = field(default_factory=list)  # the `--only` of each

    def execute(self, workspace, plans, _display):
        options = workspace.options
        assert options.shard == (1, 1)
        self.runs.append(options.only)
        tests = list(self.cells)
        if options.only:
            tests = at_or_below(options.only, tests)
        if options.typed_pytest_args:
            tests = [test for test in tests if options.typed_pytest_args[-1] in test]
        tests += [row for row in self.cells if "::" not in row]
        cells = {test: self.cells[test] for test in tests}
        store(workspace.config.path("out") / "columns" / plans[0].id, cells, problems=self.problems)
        return RunSummary(0, {})


@pytest.fixture
def suite(monkeypatch):
    suite = Suite()
    monkeypatch.setattr(failed, "execute", suite.execute)
    return suite


@pytest.fixture
def stored(working_folder):
    return working_folder / "results/columns/cpu"


@pytest.fixture
def run_failed(workspace_of):
    return lambda arguments="": failed.run_failed(workspace_of(f"run --failed {arguments}"), Display())


@pytest.mark.parametrize("row", [WORKER_ROW, SESSION_ROW])
@pytest.mark.parametrize("arguments", ["-- -k test_ok", f"--only {BAD}", "--suite environment"])
def test_a_part_does_not_answer_for_a_row_without_a_test(suite, stored, run_failed, row, arguments, capsys):
    cells = {OK: "passed", BAD: "failed", row: "error"}
    store(stored, cells)
    suite.cells = {OK: "passed", BAD: "passed"}
    assert (run_failed(arguments).status, outcomes(folder.read(stored).column)) == (1, cells)
    assert "every test must run again" in capsys.readouterr().err
    assert (run_failed().status, suite.runs) == (0, [[]])


def test_one_module_does_not_answer_for_a_column_that_has_no_plan(suite, stored, run_failed):
    store(stored, {"a.py": "error"}, has_plan=False, problems=["pytest stopped early, as -x or --maxfail=1 asks."])
    suite.cells = {OK: "passed", OTHER: "failed"}
    assert (run_failed("--only a.py").status, suite.runs) == (1, [])
    assert (run_failed().status, outcomes(folder.read(stored).column)) == (1, suite.cells)


def test_a_cut_off_file_is_mended_only_by_a_whole_run(suite, stored, run_failed):
    store(stored, {OK: "passed", BAD: "failed"})
    with (stored / "results.jsonl").open("a") as file:
        file.write('{"id": "tes\n')
    suite.cells = {OK: "passed", BAD: "passed"}
    assert run_failed(f"--only {BAD}").status == 1
    assert (run_failed().status, suite.runs) == (0, [[]])


@pytest.mark.parametrize(("outcome", "status"), [("failed", 1), ("passed", 0)])
@pytest.mark.parametrize(
    ("old", "new", "runs"),
    [
        (f"{BAD}[3fa9]", f"{BAD}[77c1]", [[f"{BAD}[3fa9]"], [BAD]]),
        (f"{BAD}[x::y/z]", BAD, [[f"{BAD}[x::y/z]"], [BAD]]),
        (BAD, f"{BAD}[1]", [[BAD]]),
        (BAD, "a.py::test_renamed", [[BAD], ["a.py"]]),
        (BAD, "b.py::test_bad", [[BAD], ["a.py"], []]),
        ("c.py", "c.py::test_new", [["c.py"]]),
        ("c.py", "d.py::test_new", [["c.py"], []]),
    ],
)
def test_a_test_with_a_new_id_still_answers(suite, stored, run_failed, old, new, runs, outcome, status):
    store(stored, {OK: "passed", old: "failed", OTHER: "passed"})
    suite.cells = {OK: "passed", new: outcome, OTHER: "passed"}
    assert (run_failed().status, suite.runs) == (status, runs)
    assert outcomes(folder.read(stored).column) == suite.cells


def test_a_removed_test_is_named(suite, stored, run_failed):
    store(stored, {OK: "passed", BAD: "failed"})
    suite.cells = {OK: "passed"}
    assert run_failed().status == 0
    assert folder.read(stored).column.notes == [f"1 red or missing test no longer collected: {BAD}."]


def test_a_module_that_broke_answers_for_its_tests(suite, stored, run_failed):
    store(stored, {BAD: "failed", OTHER: "passed"})
    suite.cells = {"a.py": "error", OTHER: "passed"}
    assert (run_failed().status, suite.runs, outcomes(folder.read(stored).column)) == (1, [[BAD]], suite.cells)


def test_a_wider_run_does_not_clear_the_problem_of_the_one_before(suite, stored, run_failed):
    store(stored, {OK: "passed", BAD: "failed"})
    suite.cells, suite.problems = {OK: "passed"}, ["the agent was killed."]
    assert (run_failed().status, suite.runs, folder.read(stored).column.problems) == (1, [[BAD]], suite.problems)


@pytest.mark.parametrize("arguments", ["-- -k test_other", "--only b.py", "--only b.py --shard 1/2"])
def test_a_row_that_was_left_out_stays_red(suite, stored, run_failed, arguments):
    store(stored, {BAD: "failed", OTHER: "failed"})
    suite.cells = {BAD: "passed", OTHER: "passed"}
    assert run_failed(arguments).status == 1
    assert outcomes(folder.read(stored).column) == {BAD: "failed", OTHER: "passed"}


@pytest.mark.parametrize(
    ("arguments", "ids"),
    [
        ("--axis fast=on", ["cpu+fast@on", "cpu@2.11.0+fast@on"]),
        ("cpu --axis fast=off", ["cpu+fast@off"]),
        ("cpu@2.11.0", ["cpu@2.11.0+fast@on"]),
        ("cpu+fast@on", ["cpu+fast@on"]),
    ],
)
def test_columns_are_chosen_by_name_and_by_axis(stored, run_failed, write_file, arguments, ids):
    write_file("torchmatrix.toml", "axis.fast = { on = { env = { FAST = '1' } }, off = {} }")
    for name in ("cpu+fast@on", "cpu+fast@off", "cpu@2.11.0+fast@on"):
        store(stored.with_name(name), {OK: "passed"})
    assert sorted(column.id for column in run_failed(arguments).columns["cpu"]) == ids


def test_only_the_column_with_the_axis_value_runs(suite, stored, run_failed, write_file):
    write_file("torchmatrix.toml", "axis.fast = { on = { env = { FAST = '1' } }, off = {} }")
    for name in ("cpu+fast@on", "cpu+fast@off"):
        store(stored.with_name(name), {BAD: "failed"})
    suite.cells = {BAD: "passed"}
    assert (run_failed("--axis fast=on").status, suite.runs) == (0, [[BAD]])
    with pytest.raises(UsageError, match="--axis leaves no column"):
        run_failed("cpu+fast@off --axis fast=on")


def test_the_cpu_does_not_answer_for_a_gpu(suite, stored, run_failed):
    store(stored.with_name("cuda"), {BAD: "failed"})
    suite.cells = {BAD: "passed"}
    assert (run_failed("--device cpu").status, suite.runs) == (1, [])


def test_as_chooses_among_the_stored_targets(suite, stored, run_failed):
    columns = [stored, stored.with_name("cpu+sm_75"), stored.with_name("cpu+sm_90")]
    for path in columns:
        store(path, {BAD: "failed"})
    suite.cells = {BAD: "fits"}
    assert run_failed("--as t4").status == 0
    assert [folder.read(path).column.status for path in columns] == ["failed", "fits", "failed"]
    with pytest.raises(UsageError, match="--as mi300x leaves none of these columns"):
        run_failed("--as mi300x")


@pytest.mark.parametrize("flag", ["--device cpu", "--audit"])
def test_a_run_for_values_does_not_answer_for_a_target(suite, stored, run_failed, flag):
    store(stored.with_name("cpu+sm_75"), {BAD: "failed"})
    assert (run_failed(flag).status, suite.runs) == (1, [])


def test_a_dry_run_is_refused(workspace_of):
    with pytest.raises(UsageError, match="--dry-run cannot show a run with --failed"):
        dry_run(workspace_of("run --dry-run --failed"))
