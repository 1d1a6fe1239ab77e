"""The results folder: what a run stores, replaces and merges."""

import json
import shlex
import shutil
from pathlib import Path

import jsonschema
import pytest

from support.command import REPOSITORY

TESTS = """
    import os, pytest, torch
    @pytest.mark.parametrize("n", range(7))
    def test_passes(n): pass
    @pytest.mark.parametrize("name", ["it's $(x) -k"])
    def test_fails(name): raise ValueError(os.environ.get("ERROR", "kernel 7 is wrong"))
"""
FAILING = "test_fails[it's $(x) -k]"


@pytest.fixture
def project(desk):
    desk.write("test_it.py", TESTS)
    return desk


def test_a_run_stores_its_column_and_five_reports(project):
    finished = project("run", "cpu")
    stored = {path.relative_to(finished.out).as_posix() for path in finished.out.rglob("[a-z]*.*")}
    column = {
        f"columns/cpu/{name}"
        for name in ("column.json", "plan.json", "results.jsonl", "junit.xml", "packages.txt", "run.log")
    }
    assert stored >= {"report.html", "report.md", "report.json", "junit.xml", *column}
    assert json.loads((finished.out / "columns/cpu/column.json").read_text())["status"] == "failed"
    assert str(finished.out / "report.html") in finished.stdout
    again = project("run", "cpu", "cuda", "--baseline", "results")
    jsonschema.validate(again.report, json.loads((REPOSITORY / "docs/report.schema.json").read_text()))
    assert "Since the baseline, cpu: no change" in again.stdout


def test_the_printed_rerun_command_reproduces_the_failure(project):
    first = project("run", "cpu", "--", "-k", "fails or 3")
    (command,) = [line.partition("rerun: ")[2] for line in first.stdout.splitlines() if "rerun: " in line]
    assert command == first.cells()[FAILING]["rerun"]
    again = project(*shlex.split(command)[1:])
    assert (again.status, again.outcomes()) == (1, {FAILING: "failed"})
    assert len(first.outcomes()) == 2


@pytest.mark.slow
def test_columns_from_other_source_or_tests_are_stale(project):
    project("run", "cpu", "--label", "old")
    project("run", "cpu", "--label", "same")
    assert [column["stale"] for column in project("report", "results").columns.values()] == [False, False]
    other_tests = project("run", "cpu", "--label", "new", "--", "-k", "passes")
    assert {name: column["stale"] for name, column in other_tests.columns.items()} == {
        "new": False,
        "old": True,
        "same": True,
    }
    assert (other_tests.status, project("report", "results").status, other_tests.report["causes"]) == (0, 0, [])
    assert "so stale and not counted: old, same." in other_tests.stdout
    project.write("test_more.py", "def test_passes(): pass")
    assert project("run", "cpu", "--label", "same", "--", "-k", "passes").columns["new"]["stale"]
    assert project("report", "results", "--expect", "new,same").status == 3


@pytest.mark.parametrize("theirs", ["results/columns/cpu/thesis.txt", "results/report.md"])
def test_what_we_did_not_make_is_never_cleared(project, theirs):
    project.write(theirs, "precious")
    finished = project("run", "cpu")
    assert (finished.status, (project.folder / theirs).read_text()) == (2, "precious")


def test_unknown_keys_are_ignored_and_newer_formats_refused_by_name(project):
    record = project("run", "cpu").out / "columns/cpu/column.json"
    record.write_text(json.dumps({**json.loads(record.read_text()), "from_the_future": 1}), encoding="utf-16")
    assert project("report", "results").column["counts"] == {"failed": 1, "passed": 7}
    record.write_text('{"version": 99}')
    finished = project("report", "results")
    assert finished.status == 2
    assert "format version 99" in finished.stderr


@pytest.mark.parametrize("name", ["column.json", "plan.json", "results.jsonl"])
@pytest.mark.slow
def test_a_damaged_column_is_incomplete_and_spares_the_others(project, name):
    project("run", "cpu", "--label", "a", "--", "-k", "passes")
    damaged = project("run", "cpu", "--label", "b", "--", "-k", "passes").out / "columns/b" / name
    damaged.write_bytes(damaged.read_bytes()[:-20])
    finished = project("report", "results")
    assert (finished.status, finished.columns["a"]["status"], finished.columns["b"]["status"]) == (
        3,
        "passed",
        "incomplete",
    )


def test_a_stored_column_of_format_1_opens_whole(desk):
    finished = desk("report", Path(__file__).parents[1] / "stored" / "format-1")
    assert finished.outcomes() == {
        "test_passes": "passed",
        "test_flaky": "flaky",
        "test_fails": "failed",
        "test_lost": "missing",
    }
    assert (finished.column["packages"], finished.column["facts"]["vendor"]) == ({"torch": "2.15.0"}, "cuda")


def test_shards_together_equal_one_whole_run(project):
    whole = project("run", "cpu", "--out", "../whole")
    statuses = [
        project("run", "cpu", "--shard", f"{n}/3", "--durations", "../whole", "--out", f"../jobs/{n}").status
        for n in (1, 2, 3)
    ]
    assert sorted(statuses) == [0, 0, 1]
    assert project("report", "../jobs", "--expect", "cpu").outcomes() == whole.outcomes()
    shutil.rmtree(project.folder / f"../jobs/{statuses.index(1) + 1}")
    short = project("report", "../jobs", "../never-uploaded", "--expect", "cpu,cuda")
    assert (short.status, short.outcomes("cpu")[FAILING]) == (3, "missing")
    assert [column["status"] for column in short.columns.values()] == ["incomplete", "incomplete"]


@pytest.mark.parametrize("difference", ["source", "plan"])
@pytest.mark.slow
def test_shards_of_different_runs_do_not_merge(desk, difference):
    desk.write(
        "test_it.py",
        "import os, pytest, torch\n@pytest.mark.parametrize('n', range(int(os.environ['N'])))\ndef test_a(n): pass",
    )
    desk.write("torchmatrix.toml", 'pass-env = ["N"]')
    desk("run", "cpu", "--shard", "1/2", "--out", "../a", env={"N": "4"})
    if difference == "source":
        desk.write("other.py", "")
    desk("run", "cpu", "--shard", "2/2", "--out", "../b", env={"N": "4" if difference == "source" else "6"})
    finished = desk("report", "../a", "../b")
    assert finished.status == 3
    assert f"its {difference} differs" in finished.column["reason"]


@pytest.mark.parametrize("mistake", ["--typo", "--pdb", "--lf", "--co", "absent_file.py"])
def test_a_run_that_is_refused_leaves_the_earlier_results_as_they_were(project, mistake):
    def content():
        return {
            path: path.read_bytes() for path in first.out.rglob("*") if path.is_file() and ".locks" not in path.parts
        }

    first = project("run", "cpu", "cuda")
    before = content()
    refused = project("run", "cpu", "cuda", "--", mistake)
    assert (refused.status, mistake in refused.stderr) == (2, True), refused
    assert content() == before


def test_github_gets_a_summary_annotations_and_inert_folds(project, tmp_path):
    project.write("torchmatrix.toml", 'env = { ERROR = "bad\\n::error::forged" }')
    finished = project("run", "cpu", env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")})
    assert (tmp_path / "summary").read_text() == (finished.out / "report.md").read_text()
    live, token = [], None
    for line in finished.stdout.splitlines():
        if token:
            token = None if line == f"::{token}::" else token
        elif line.startswith("::stop-commands::"):
            token = line.rpartition("::")[2]
        else:
            live.append(line.split("::")[1])
    assert live == ["group", "endgroup", "error file=test_it.py,title=1 test on cpu"]
