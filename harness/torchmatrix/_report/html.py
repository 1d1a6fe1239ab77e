"""Renders report.html: one file that works offline. Templates draw the summaries, and scripts draw the grid."""

import base64
import gzip
import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from torchmatrix import __version__
from torchmatrix._protocol.text import printable
from torchmatrix._report import page_columns, page_data, states, templates
from torchmatrix._results.analysis.matrix import Matrix

_PLAIN_DATA_LIMIT = 1_000_000  # beyond this the data is compressed


class _EmbeddedData(NamedTuple):
    media_type: str
    text: str


def render(matrix: Matrix, out: Path) -> str:
    """Return the page. Its links to the logs start from the folder `out`."""
    style = _style()
    data = _embedded_data(matrix)
    # No text from a run can know this value, because it changes with that text.
    nonce = hashlib.sha256(data.text.encode()).hexdigest()
    columns_that_ran = [column for column in matrix.columns if not column.not_run]
    template = templates.environment().get_template("page.html")
    page = template.render(
        matrix=matrix,
        version=__version__,
        groups=states.vendor_groups(matrix),
        logs=[page_columns.logs(column, out) for column in matrix.columns],
        column_facts=[page_columns.facts(column) for column in matrix.columns],
        facts=page_columns.side_by_side({column.id: page_columns.facts(column) for column in columns_that_ran}),
        packages=page_columns.side_by_side({column.id: column.packages for column in columns_that_ran}),
        policy=f"default-src 'none'; base-uri 'none'; style-src {_policy_hash(style)}; script-src 'nonce-{nonce}'",
        nonce=nonce,
        style=style,
        import_map=_import_map(),
        data=data,
    )
    return printable(page)


def _style() -> str:
    paths = sorted(templates.FOLDER.glob("styles/*.css"))
    return "".join(path.read_text(encoding="utf-8") for path in paths)


def _import_map() -> str:
    """Return an import map that holds each script in its own address. So modules work in one file, with no bundler."""
    imports = {}
    for path in sorted(templates.FOLDER.glob("scripts/*.js")):
        source = base64.b64encode(path.read_bytes()).decode()
        imports[f"page/{path.name}"] = f"data:text/javascript;base64,{source}"
    return json.dumps({"imports": imports})


def _embedded_data(matrix: Matrix) -> _EmbeddedData:
    """Encode the grid's data for a <script> element, which no text in it may close."""
    text = json.dumps(page_data.build(matrix), separators=(",", ":"))
    if len(text) <= _PLAIN_DATA_LIMIT:
        return _EmbeddedData("application/json", text.replace("<", "\\u003c"))
    compressed = gzip.compress(text.encode(), compresslevel=4, mtime=0)
    return _EmbeddedData("application/gzip", base64.b64encode(compressed).decode())


def _policy_hash(text: str) -> str:
    """Return the term of a Content-Security-Policy that allows this one inline style."""
    digest = hashlib.sha256(text.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"
