"""What must hold in every form of the report."""

import html
import json
from xml.etree import ElementTree

import jsonschema
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from support.columns import column, example_columns, failed
from support.command import REPOSITORY
from support.findings import columns_with_findings
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._report import markdown, publish
from torchmatrix._results.analysis import matrix
from torchmatrix._results.model import Column, Status

SCHEMA = json.loads((REPOSITORY / "docs/report.schema.json").read_text())


def test_markdown_and_the_terminal_keep_text_as_text(capsys, tmp_path):
    merged = matrix.build(example_columns())
    rendered = MarkdownIt("commonmark").enable("table").render(markdown.render(merged))
    assert not any(tag in rendered for tag in ("<img", "</script", "<a ", "<strong>c", "<h1>f"))
    assert rendered.count("<tr>") == 4 + 3
    publish.show(merged, tmp_path)
    printed = capsys.readouterr().out
    assert "[red]" in printed
    assert "\x1b" not in printed


@given(st.text("a1 _.*", min_size=1, max_size=8).filter(str.strip))
def test_a_note_reads_in_markdown_as_it_was_written(note):
    made = column("cpu", {"t": "passed"})
    made.notes.append(note)
    rendered = MarkdownIt("commonmark").render(markdown.render(matrix.build([made])))
    assert f"<p>cpu: {' '.join(note.split())}</p>" in rendered


def test_markdown_can_be_searched_and_says_which_cells_did_not_run():
    text = markdown.render(matrix.build([column("cuda+sm_86", {"t": "failed"}), Column("xpu", not_run=True)]))
    assert "1 test on cuda+sm_86" in text
    assert "| 2.15.0 |" in text
    assert "| `t` | FAIL | not run |" in text


def test_summaries_stay_small_however_much_fails(capsys, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "160")
    cells = {f"t.py::{'<' * 400}{n}": failed(f"{chr(0x4E00 + n)}<" * 2000) for n in range(600)}
    merged = matrix.build([column("cuda", cells), column("xpu", cells)])
    assert 100_000 < len(markdown.render(merged).encode()) < 1024**2
    publish.show(merged, tmp_path)
    printed = capsys.readouterr().out
    assert len(printed.splitlines()) < 50
    assert "<<<7  FAIL" in printed


def test_columns_with_one_reason_say_it_once(capsys, tmp_path):
    merged = matrix.build([Column(name, problems=["no GPU."], not_run=True) for name in ("xpu@2.11.0", "xpu")])
    publish.show(merged, tmp_path)
    assert "\nxpu@2.11.0, xpu: no GPU.\n" in capsys.readouterr().out
    assert "\n`xpu@2.11.0`, `xpu`: no GPU.\n" in markdown.render(merged)


def test_the_schema_describes_report_json(tmp_path):
    columns = [
        *example_columns()[1:],
        *columns_with_findings(),
        column("rocm", {outcome.value: outcome.value for outcome in Outcome}),
    ]
    publish.write(matrix.build(columns, example_columns(2)), tmp_path)
    jsonschema.validate(json.loads((tmp_path / "report.json").read_text()), SCHEMA)
    assert SCHEMA["properties"]["columns"]["items"]["properties"]["status"]["enum"] == list(Status)


def test_a_cells_note_is_stored_and_counted(tmp_path):
    cells = {
        "green": Result(Outcome.PASSED, note="It ran alone."),
        "red": Result(Outcome.FAILED, note="It ran alone."),
        "known": Result(Outcome.XFAILED, note="An upstream bug."),
    }
    publish.write(matrix.build([column("cuda", cells)]), tmp_path)
    report = json.loads((tmp_path / "report.json").read_text())
    stored = {test["id"]: test["results"]["cuda"]["note"] for test in report["tests"]}
    assert stored == {test: cell.note for test, cell in cells.items()}
    assert report["notes"] == ["cuda, 2 tests: It ran alone."]


def test_the_page_the_terminal_and_markdown_use_the_same_words(capsys, tmp_path):
    merged = matrix.build(columns_with_findings(), [column("cuda", {"t.py::test_sum": "passed"})])
    publish.write(merged, tmp_path)
    publish.show(merged, tmp_path)
    phrases = [
        "Failed: 2 problems in 2 of 4 columns",
        "Since the baseline: 1 new problem, 1 not compared. Problems: 1 on cuda, 1 on rocm.",
        "2 of 2 tests with a kernel reached their end. Checked: 2 kernels in 2 forms, with triton 3.9.0.",
        "Not checked: values, vendor libraries, C++ extensions.",
        "2 kernels: 1 failing, 1 near a limit",
        "96 of 64 KiB",
        "96 registers, 3 spills",
        "aten.index_add gives wrong values",
        "Green all the same: 1 test on cuda.",
        "Elsewhere: 0.5 eps on cpu.",
        "artifacts/suspects/sum.py",
        "aten.rand, 6 calls: it is random",
        "Peak memory differs: 1 test",
        "cpu was not compared",
    ]
    stored = [html.unescape((tmp_path / name).read_text()) for name in ("report.md", "report.html")]
    for text in [capsys.readouterr().out, *stored]:
        assert [phrase for phrase in phrases if phrase not in text] == []


def test_report_json_is_version_2_only_with_a_target(tmp_path):
    def report(columns):
        publish.write(matrix.build(columns), tmp_path)
        return json.loads((tmp_path / "report.json").read_text())

    audited = report(columns_with_findings()[:2])
    (suspect,) = audited["tests"][0]["results"]["cuda"]["suspects"]
    assert (audited["version"], suspect["elsewhere"]) == (1, {"cpu": {"error": 0.5, "same_test": True}})
    with_targets = report(columns_with_findings())
    assert (with_targets["version"], with_targets["kernels"][0]["results"]["cpu+gfx942"]["fit"]) == (2, "fails")


def test_the_badge_names_each_vendors_state(tmp_path):
    publish.write(matrix.build([*columns_with_findings()[:3], example_columns()[2]]), tmp_path)
    texts = [node.text for node in ElementTree.parse(tmp_path / "report-badge.svg").findall(".//{*}text")]
    assert texts == ["torchmatrix", "cpu passed", "cuda failed", "</script><img src=x onerror... incomplete"]
