"""Writes the expressions that make a tensor of a given shape, dtype and layout."""

from __future__ import annotations

from dataclasses import dataclass

from indexing.steps.draft import Shape, require


@dataclass(frozen=True)
class Layout:
    allocated: Shape
    view: str = ""  # the source that turns the allocated tensor into one of the wanted shape


def with_size(shape: Shape, dim: int, size: int) -> Shape:
    """Return the shape with another size in one dimension."""
    return (*shape[:dim], size, *shape[dim + 1 :])


def without_dim(shape: Shape, dim: int) -> Shape:
    """Return the shape with one dimension left out."""
    return (*shape[:dim], *shape[dim + 1 :])


def random_tensor(shape: Shape, dtype: str) -> str:
    """Write an expression that draws a tensor on the CPU, and hands it to `to`."""
    if dtype == "bool":
        return f"to(torch.rand({shape}) < 0.5)"
    if dtype == "uint8":
        return f"to(torch.randint(0, 5, {shape}, dtype=torch.uint8))"
    if dtype.startswith("int"):
        return f"to(torch.randint(-4, 5, {shape}, dtype=torch.{dtype}))"
    if dtype == "float32":
        return f"to(torch.randn({shape}))"
    return f"to(torch.randn({shape}).to(torch.{dtype}))"


def plan_layout(kind: str, shape: Shape, dim: int) -> Layout:
    """Say how to get a tensor of this shape and kind of layout. An expanded one is expanded along `dim`."""
    rank = len(shape)
    if kind == "transposed":
        require(rank > 1)
        return Layout((shape[-1], *shape[1:-1], shape[0]), ".transpose(0, -1)")
    if kind == "stepped_transposed":
        require(rank > 1)
        return Layout((shape[-1], *shape[1:-1], 2 * shape[0]), ".transpose(0, -1)[::2]")
    if kind == "permuted":
        require(rank == 3)
        return Layout((shape[1], shape[2], shape[0]), ".permute(2, 0, 1)")
    if kind == "stepped":
        return Layout((*shape[:-1], 2 * shape[-1]), "[..., ::2]")
    if kind == "offset":
        padded_shape = tuple(size + 1 for size in shape)
        slices = ", ".join(["1:"] * rank)
        return Layout(padded_shape, f"[{slices}]")
    if kind == "expanded":
        require(shape[dim] > 1)
        expanded_sizes = with_size((-1,) * rank, dim, shape[dim])
        return Layout(with_size(shape, dim, 1), f".expand({expanded_sizes})")
    return Layout(shape)
