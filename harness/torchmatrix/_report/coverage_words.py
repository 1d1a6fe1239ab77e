"""The phrases about coverage that the forms of the report share."""

import math
from collections.abc import Iterator, Sequence

from torchmatrix._base.text import plural
from torchmatrix._results.analysis.coverage import CombinedCoverage, LinesByPath, Totals


def percent(totals: Totals) -> str:
    """Round down, so that a figure never seems to reach a threshold that it misses."""
    return f"{math.floor(totals.percent * 10) / 10:g}%"


def summary(coverage: CombinedCoverage) -> str:
    if not coverage.files:
        return "A coverage threshold is set, and no column measured coverage. Give pytest `--cov`."
    text = f"Coverage of all columns together: {percent(coverage.totals)}"
    if len(coverage.by_column) > 1:
        own_figures = [f"{column} {percent(totals)}" for column, totals in coverage.by_column.items()]
        text += f" ({', '.join(own_figures)})"
    if coverage.misses_threshold:
        text += f", which is below the threshold of {coverage.threshold:g}%"
    return f"{text}."


def exclusive_summary(name: str, lines_by_path: LinesByPath) -> str:
    return f"Only {name} ran {plural(sum(map(len, lines_by_path.values())), 'line')}"


def places(lines_by_path: LinesByPath) -> Iterator[str]:
    """Yield a text such as `lib/ops.py:3-5,9` for each file."""
    for path, lines in lines_by_path.items():
        yield f"{path}:{','.join(_ranges(lines))}"


def _ranges(lines: Sequence[int]) -> Iterator[str]:
    numbers = set(lines)
    firsts = [line for line in lines if line - 1 not in numbers]
    lasts = [line for line in lines if line + 1 not in numbers]
    for first, last in zip(firsts, lasts, strict=True):
        if first == last:
            yield str(first)
        else:
            yield f"{first}-{last}"
