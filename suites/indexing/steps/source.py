"""Writes the source, `s`, whose values the operator puts into the destination."""

from __future__ import annotations

import math

from indexing.axes import SOURCES_OF_ANOTHER_DTYPE
from indexing.steps.draft import Draft, Shape, require
from indexing.steps.tensors import plan_layout, random_tensor, with_size, without_dim


def write_source(draft: Draft, selected_shape: Shape) -> None:
    """Add `s`, if the operator takes one. `selected_shape` is that of what the index selects."""
    if draft.operator.source == "none":
        return
    shape = _valid_shape(draft, selected_shape)
    if draft.choice["invalid"].startswith("bad_src"):
        shape = _invalid_shape(draft, shape)

    source, dtype = draft.choice["source"], draft.choice["dtype"]
    if source == "input":
        draft.inputs["s"] = random_tensor(shape, dtype)
    elif source == "src_constant":
        draft.body.append(f"s = x.new_full({shape}, 3)")
    elif source in SOURCES_OF_ANOTHER_DTYPE:
        require(dtype in ("float32", "bfloat16"))
        draft.inputs["s"] = random_tensor(shape, source.removeprefix("src_"))
    elif source in ("src_view", "src_copy", "src_sibling"):
        _write_source_from_destination(draft, shape)
    else:
        require(shape and 0 not in shape)
        layout = plan_layout(source.removeprefix("src_"), shape, len(shape) - 1)
        draft.inputs["s"] = random_tensor(layout.allocated, dtype) + layout.view


def _valid_shape(draft: Draft, selected_shape: Shape) -> Shape:
    kind, shape, dim = draft.operator.source, draft.shape, draft.dim
    if kind == "selected":
        return selected_shape
    if kind == "spare":
        return shape
    if kind == "slice":
        require(shape[dim] >= 3)
        return with_size(shape, dim, 2)
    if kind == "stepped":
        return with_size(shape, dim, math.ceil(shape[dim] / 2))
    if kind == "row":
        return without_dim(shape, dim)
    if kind == "diagonal":
        require(len(shape) > 1 and shape[1] > 1)
        return (*shape[2:], min(shape[0], shape[1] - 1))
    raise ValueError(f"{draft.operator.name} has an unknown kind of source: {kind}")


def _invalid_shape(draft: Draft, valid_shape: Shape) -> Shape:
    require(draft.operator.source != "spare" and valid_shape)
    if draft.choice["invalid"] == "bad_src_width":  # it would broadcast
        require(valid_shape[-1] > 1)
        return (*valid_shape[:-1], 1)
    require(valid_shape[0] > 2)
    return (valid_shape[0] - 1, *valid_shape[1:])


def _write_source_from_destination(draft: Draft, shape: Shape) -> None:
    """Add a source that is a view or a copy of a part of `x`, or that shares its allocation."""
    source = draft.choice["source"]
    element_count = math.prod(shape)
    require(0 < element_count <= math.prod(draft.shape))
    if source == "src_sibling":
        draft.inputs["s"] = f"both[1].flatten()[:{element_count}].view({shape})"
        return

    if _fits_inside(shape, draft.shape):
        slices = ", ".join(f"-{size}:" for size in shape)
        part = f"x[{slices}]"
    else:
        # Flattening gives a view only of a contiguous tensor.
        require(source == "src_copy" or draft.choice["layout"] == "contiguous")
        part = f"x.flatten()[-{element_count}:].view({shape})"
    if source == "src_copy":
        part += ".clone()"
    draft.body.append(f"s = {part}")


def _fits_inside(inner: Shape, outer: Shape) -> bool:
    if len(inner) != len(outer):
        return False
    return all(inner_size <= outer_size for inner_size, outer_size in zip(inner, outer))
