"""The operators under test. Adding one is one entry.

In a template, `x` is the destination, `i` and `j` are indices or a mask, `s` is the source, `{d}` the dimension, and
`{at}` as many `:, ` as come before it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Operator:
    name: str
    functional: str = ""
    inplace: str = ""
    out: str = ""  # the function that takes out=, with its arguments and no closing bracket
    # vector: positions along the dimension; full: as for gather; flat: into the flattened tensor;
    # first: along the first dimension; table: the same, of a matrix; pair: along the first two; mask; or none.
    index: str = "none"
    # selected: shaped like what the index selects; slice; stepped; row; diagonal; spare: as many as x; or none.
    source: str = "none"
    repeats: bool = False  # whether the result is defined when an index repeats
    wraps: bool = False  # whether an index may be negative
    int32: bool = False  # whether an index may be int32
    dtypes: str = "all"  # or "numbers", or "floats"
    scalar_index: bool = False  # whether the index may be 0-d


def _method(
    name: str, method: str, arguments: str, *, inplace: bool = True, out: bool = True, **traits: Any
) -> Operator:
    """Describe a tensor method. `inplace` and `out` say whether it has those variants too."""
    templates: dict[str, Any] = {"functional": f"x.{method}({arguments})"}
    if inplace:
        templates["inplace"] = f"x.{method}_({arguments})"
    if out:
        templates["out"] = f"torch.{method}(x, {arguments}"
    return Operator(name, **templates, **traits)


_ALONG: dict[str, Any] = {"index": "vector", "scalar_index": True}
_REDUCE: dict[str, Any] = {**_ALONG, "source": "selected", "repeats": True, "int32": True}
_SCATTER_REDUCE: dict[str, Any] = {"index": "full", "source": "selected", "repeats": True, "dtypes": "numbers"}
_PUT: dict[str, Any] = {"source": "selected", "wraps": True, "int32": True}

OPERATORS = (
    _method("index_add", "index_add", "{d}, i, s", **_REDUCE, dtypes="numbers"),
    _method("index_add_alpha", "index_add", "{d}, i, s, alpha=-2", **_REDUCE, dtypes="numbers"),
    _method("index_copy", "index_copy", "{d}, i, s", **_ALONG, source="selected"),
    _method("index_fill", "index_fill", "{d}, i, -3", out=False, **_ALONG, repeats=True, wraps=True),
    _method("index_reduce_mean", "index_reduce", '{d}, i, s, "mean", include_self=False', **_REDUCE, dtypes="floats"),
    _method("index_reduce_amax", "index_reduce", '{d}, i, s, "amax"', **_REDUCE, dtypes="numbers"),
    _method("index_select", "index_select", "{d}, i", inplace=False, **_ALONG, repeats=True, int32=True),
    _method("index_put", "index_put", "(i, j), s", out=False, index="pair", scalar_index=True, **_PUT),
    _method(
        "index_put_accumulate",
        "index_put",
        "(i,), s, accumulate=True",
        out=False,
        index="first",
        repeats=True,
        dtypes="numbers",
        **_PUT,
    ),
    Operator("index_put_along", inplace="x[{at}i] = s", **_ALONG, **_PUT),
    Operator("index_put_mask", "x.index_put((i,), s)", "x[i] = s", index="mask", source="selected"),
    Operator("index_put_mask_scalar", inplace="x[i] = -3", index="mask"),
    Operator("index_along", "x[{at}i]", index="vector", repeats=True, wraps=True, int32=True),
    Operator("index_pair", "x[i, j]", index="pair", repeats=True, wraps=True, int32=True),
    _method("scatter", "scatter", "{d}, i, s", index="full", source="selected"),
    _method("scatter_value", "scatter", "{d}, i, -3", index="full", repeats=True),
    _method("scatter_add", "scatter_add", "{d}, i, s", **_SCATTER_REDUCE),
    _method("scatter_reduce_mean", "scatter_reduce", '{d}, i, s, "mean"', **_SCATTER_REDUCE),
    _method("scatter_reduce_amin", "scatter_reduce", '{d}, i, s, "amin", include_self=False', **_SCATTER_REDUCE),
    _method("scatter_reduce_sum", "scatter_reduce", '{d}, i, s, "sum", include_self=False', **_SCATTER_REDUCE),
    _method("gather", "gather", "{d}, i", inplace=False, index="full", repeats=True),
    _method("take", "take", "i", inplace=False, index="flat", repeats=True, wraps=True, scalar_index=True),
    _method("put", "put", "i, s", out=False, index="flat", source="selected", wraps=True, scalar_index=True),
    _method("masked_fill", "masked_fill", "i, -3", out=False, index="mask"),
    _method("masked_scatter", "masked_scatter", "i, s", out=False, index="mask", source="spare"),
    Operator("select_scatter", "x.select_scatter(s, {d}, -1)", source="row"),
    Operator("slice_scatter", "x.slice_scatter(s, {d}, 1, 3)", source="slice"),
    Operator("slice_scatter_step", "x.slice_scatter(s, {d}, 0, None, 2)", source="stepped"),
    Operator("diagonal_scatter", "x.diagonal_scatter(s, 1)", source="diagonal"),
    Operator(
        "embedding",
        "torch.nn.functional.embedding(i, x, padding_idx=0)",
        index="table",
        repeats=True,
        int32=True,
        scalar_index=True,
    ),
    Operator("slice_assignment", inplace="x[{at}1:3] = s", source="slice"),
    Operator("slice_assignment_add", inplace="x[{at}::2] += s", source="stepped", dtypes="numbers"),
)
