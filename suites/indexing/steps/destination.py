"""Writes the destination, `x`, and what is done to it before the operator."""

from __future__ import annotations

from indexing.steps.draft import Draft, require
from indexing.steps.tensors import plan_layout, random_tensor

_STEPS_BEFORE = {
    "pointwise_before": "x = x * 2",
    "mutated_before": "x.mul_(2)",
    "zeros_before": "x = torch.zeros_like(x)",
}


def write_destination(draft: Draft) -> None:
    """Add the input `x`, the step before the operator, and the view that gives `x` its layout."""
    choice = draft.choice
    layout_kind, _, view_place = choice["layout"].rpartition("_")
    layout = plan_layout(layout_kind, draft.shape, draft.dim)

    if choice["source"] == "src_sibling":  # two inputs in one allocation, which do not overlap
        require(view_place != "graph" and choice["autograd"] == "none")
        both = random_tensor((2, *layout.allocated), choice["dtype"])
        draft.setup.append(f"both = {both}")
        draft.inputs["x"] = "both[0]"
    else:
        draft.inputs["x"] = random_tensor(layout.allocated, choice["dtype"])
    if view_place == "input":
        draft.inputs["x"] += layout.view

    is_mutated = draft.is_inplace or choice["before"] == "mutated_before"
    if is_mutated and choice["autograd"] != "none":
        draft.body.append("x = x.clone()")  # a leaf cannot be changed in place
    if choice["before"] != "nothing":
        draft.body.append(_STEPS_BEFORE[choice["before"]])
    if view_place == "graph":
        draft.body.append(f"x = x{layout.view}")
