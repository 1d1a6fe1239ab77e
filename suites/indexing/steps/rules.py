"""Rejects the axis values that do not go with an operator, or with each other.

Rules that depend on a tensor's shape are in the step that writes that tensor.
"""

from __future__ import annotations

from indexing.axes import SOURCES_OF_ANOTHER_DTYPE
from indexing.steps.draft import Draft, require


def check_applicable(draft: Draft) -> None:
    """Raise `NotApplicableError` if the case breaks a rule."""
    _check_variant(draft)
    _check_dtype(draft)
    _check_arguments(draft)
    _check_autograd(draft)
    _check_step_after(draft)
    _check_overlap(draft)


def _check_variant(draft: Draft) -> None:
    operator, choice = draft.operator, draft.choice
    if choice["variant"] == "inplace":
        require(operator.inplace and operator.functional)  # with only one of them, that is the usual variant
    if choice["variant"] == "out":
        require(operator.out and choice["autograd"] == "none")


def _check_dtype(draft: Draft) -> None:
    operator, choice = draft.operator, draft.choice
    if operator.dtypes == "floats":
        require("float" in choice["dtype"])
    if choice["dtype"] == "bool":
        require(operator.dtypes == "all")
        # These steps do arithmetic.
        require(choice["before"] not in ("pointwise_before", "mutated_before"))
        require(choice["after"] != "pointwise_after")
    if choice["dtype"] == "uint8":
        # It cannot hold a negative constant. A last argument of -1 is a position.
        templates = operator.functional + operator.inplace
        require("-" not in templates.replace(", -1)", ""))


def _check_arguments(draft: Draft) -> None:
    """Reject an unusual dimension, index or source if the operator takes none."""
    operator, choice = draft.operator, draft.choice
    if choice["dim"] != "first":
        takes_dim = "{" in operator.functional + operator.inplace
        require(takes_dim and len(draft.shape) > 1)
    if choice["dim"] == "middledim":
        require(len(draft.shape) == 3)
    if operator.index == "none":
        require(choice["index"] == "unique")
    if choice["invalid"].startswith("bad_index"):
        require(operator.index != "none" and choice["index"] == "unique")
    if operator.source == "none":
        require(choice["source"] == "input")
        require(choice["after"] != "src_mutated_after")
        require(not choice["invalid"].startswith("bad_src"))


def _check_autograd(draft: Draft) -> None:
    choice = draft.choice
    if choice["autograd"] == "none":
        return
    require("float" in choice["dtype"])
    require(choice["before"] != "zeros_before")
    require("mutated" not in choice["after"])
    require(choice["source"] not in SOURCES_OF_ANOTHER_DTYPE)


def _check_step_after(draft: Draft) -> None:
    after = draft.choice["after"]
    if after == "twice":
        require(draft.is_inplace)
    if after in ("dest_mutated_after", "dest_read_after"):
        require(not draft.is_inplace)
    if after == "dest_read_after":
        require(draft.choice["autograd"] in ("none", "backward"))  # the transforms here take one result


def _check_overlap(draft: Draft) -> None:
    """Reject a write to memory that overlaps itself, or overlaps the source."""
    choice = draft.choice
    if "expanded" in choice["layout"]:
        require(not draft.is_inplace)
        require(choice["after"] not in ("dest_mutated_after", "result_mutated_after"))
        require(choice["source"] not in ("src_view", "src_sibling"))
    if choice["layout"] == "expanded_input":
        require(choice["before"] != "mutated_before")
    if choice["source"] == "src_expanded":
        require(choice["after"] != "src_mutated_after")
    if choice["source"] == "src_view":
        require(not draft.is_inplace)
