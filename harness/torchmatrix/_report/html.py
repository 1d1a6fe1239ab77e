"""Renders report.html: one file that works offline. The summary is plain HTML, and a script draws the grid."""

import base64
import gzip
import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from torchmatrix._protocol.text import printable
from torchmatrix._report import coverage_words, page_data, words
from torchmatrix._results.analysis.matrix import Matrix
from torchmatrix._results.model import Column

_PAGE_FOLDER = Path(__file__).with_name("page")
_PLAIN_DATA_LIMIT = 2_000_000  # beyond this the data is compressed
_FIRST_FACTS = (
    "vendor",
    "torch",
    "build",
    "triton",
    "xformers",
    "python",
    "device",
    "arch",
    "driver",
    "runtime",
    "lock",
)


class _EmbeddedData(NamedTuple):
    media_type: str
    text: str


class _Comparison(NamedTuple):
    """One fact or package, with its value in each column."""

    name: str
    values: list[str]
    differs: bool


def render(matrix: Matrix) -> str:
    style = (_PAGE_FOLDER / "page.css").read_text(encoding="utf-8")
    script = (_PAGE_FOLDER / "page.js").read_text(encoding="utf-8")
    described = [column for column in matrix.columns if column.facts]
    packages = _side_by_side([column.packages for column in described])
    packages.sort(key=lambda package: (not package.differs, package.name))
    page = _template().render(
        matrix=matrix,
        words=words,
        coverage_words=coverage_words,
        state=matrix.exit_status.name.lower(),
        causes=matrix.causes[: page_data.MOST_CAUSES],
        described=described,
        facts=_side_by_side([_facts(column) for column in described]),
        packages=packages,
        policy=f"default-src 'none'; style-src {_policy_hash(style)}; script-src {_policy_hash(script)}",
        style=style,
        script=script,
        data=_embedded_data(matrix),
    )
    return printable(page)


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_PAGE_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html")


def _embedded_data(matrix: Matrix) -> _EmbeddedData:
    """Encode the grid's data for a <script> element, which no text in it may close."""
    text = json.dumps(page_data.build(matrix), separators=(",", ":"))
    if len(text) <= _PLAIN_DATA_LIMIT:
        return _EmbeddedData("application/json", text.replace("<", "\\u003c"))
    compressed = gzip.compress(text.encode(), compresslevel=4, mtime=0)
    return _EmbeddedData("application/gzip", base64.b64encode(compressed).decode())


def _side_by_side(tables: Sequence[Mapping[str, str]]) -> list[_Comparison]:
    all_entries: dict[str, str] = {}
    for table in tables:
        all_entries.update(table)
    comparisons = []
    for name in all_entries:
        values = [table.get(name, "") for table in tables]
        comparisons.append(_Comparison(name, values, differs=len(set(values)) > 1))
    return comparisons


def _facts(column: Column) -> dict[str, str]:
    """Return a column's facts as the page shows them, with the most telling ones first."""
    facts = dict.fromkeys(_FIRST_FACTS) | column.facts
    facts["device"] = words.device(column)
    facts.pop("gpus", None)
    shown = {}
    for name, value in facts.items():
        if value not in (None, ""):
            shown[name.replace("_", " ")] = str(value)
    return shown


def _policy_hash(text: str) -> str:
    """Return the term of a Content-Security-Policy that allows this one inline script or style."""
    digest = hashlib.sha256(text.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"
