"""What must hold in every form of the report."""

import json

import jsonschema
from markdown_it import MarkdownIt

from support.columns import column, example_columns, failed
from support.command import REPOSITORY
from torchmatrix._protocol.attempts import Result
from torchmatrix._protocol.outcome import Outcome
from torchmatrix._report import markdown, publish
from torchmatrix._results.analysis import matrix
from torchmatrix._results.model import Status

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


def test_summaries_stay_small_however_much_fails(capsys, tmp_path):
    cells = {f"t.py::{'<' * 400}{n}": failed(f"{chr(0x4E00 + n)}<" * 2000) for n in range(600)}
    merged = matrix.build([column("cuda", cells), column("xpu", cells)])
    assert 100_000 < len(markdown.render(merged).encode()) < 1024**2
    publish.show(merged, tmp_path)
    assert len(capsys.readouterr().out.splitlines()) < 50


def test_the_schema_describes_report_json(tmp_path):
    columns = [*example_columns(), column("rocm", {outcome.value: outcome.value for outcome in Outcome})]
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
