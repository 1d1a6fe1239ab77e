"""Writes the report in all its forms."""

from pathlib import Path

from torchmatrix._base.files import replacing, write_text
from torchmatrix._report import ci, html, json_report, markdown, terminal
from torchmatrix._results.analysis.matrix import Matrix
from torchmatrix._results.junit import writer as junit_writer


def write(matrix: Matrix, out: Path) -> None:
    with replacing(out / "report.json") as file:
        json_report.write(matrix, file)
    junit_writer.write([column for column in matrix.columns if not column.stale], out / "junit.xml", merged=True)
    write_text(out / "report.md", markdown.render(matrix))
    write_text(out / "report.html", html.render(matrix))


def show(matrix: Matrix, out: Path, shard_note: str = "") -> None:
    with ci.inert_output():
        terminal.show(matrix, out / "report.html")
        if shard_note:
            terminal.say(terminal.console(), shard_note, "bold")
    if not shard_note:  # a lone shard is always incomplete; the merging job speaks for it
        ci.annotate(matrix)
