"""Writes a case as Python source. The test runs that source, and the standalone script quotes it."""

from __future__ import annotations

import contextlib
import textwrap
from dataclasses import dataclass

from indexing.axes import INDICES_OUT_OF_RANGE, SHAPES, SOURCES_OF_ANOTHER_DTYPE
from indexing.operators import Operator
from indexing.steps.destination import write_destination
from indexing.steps.draft import Draft, NotApplicableError, Shape
from indexing.steps.index import write_index
from indexing.steps.operation import write_call, write_step_after
from indexing.steps.rules import check_applicable
from indexing.steps.source import write_source
from support.covering import Choice


@dataclass(frozen=True)
class Program:
    inputs: list[str]  # the source of `make_inputs`, for each size
    function: str  # the source of `fn`
    terms: int  # how many values may be added into one
    dynamic: bool
    backward: bool
    may_raise: bool  # eager may reject it, and the compiler then must
    faults_on_gpu: bool
    uses_float64: bool


def applies(operator: Operator, choice: Choice) -> bool:
    """Say whether the operator has a program for this choice of axis values."""
    first_shape, _ = SHAPES[choice["size"]]
    try:
        _write_draft(operator, choice, first_shape)
    except NotApplicableError:
        return False
    return True


def write_program(operator: Operator, choice: Choice) -> Program:
    """Write a case's program. A dynamic one gets inputs of a second size too, if the same function serves them."""
    first_shape, second_shape = SHAPES[choice["size"]]
    drafts = [_write_draft(operator, choice, first_shape)]
    function = _function_source(drafts[0])
    dynamic = choice["shapes"] == "dynamic"
    if dynamic:
        with contextlib.suppress(NotApplicableError):
            second_draft = _write_draft(operator, choice, second_shape)
            if _function_source(second_draft) == function:
                drafts.append(second_draft)

    terms = max(draft.terms for draft in drafts)
    if choice["autograd"] != "none":
        terms *= max(first_shape)
    return Program(
        inputs=[_inputs_source(draft) for draft in drafts],
        function=function,
        terms=terms,
        dynamic=dynamic,
        backward=choice["autograd"] == "backward",
        may_raise=choice["invalid"] != "valid" or choice["source"] in SOURCES_OF_ANOTHER_DTYPE,
        faults_on_gpu=choice["invalid"] in INDICES_OUT_OF_RANGE,
        uses_float64=choice["dtype"] == "float64" or choice["source"] == "src_float64",
    )


def _write_draft(operator: Operator, choice: Choice, shape: Shape) -> Draft:
    draft = Draft(operator, choice, shape)
    check_applicable(draft)
    write_destination(draft)
    selected_shape = write_index(draft)
    write_source(draft, selected_shape)
    write_call(draft, selected_shape)
    write_step_after(draft)
    return draft


def _definition(name: str, parameters: list[str], lines: list[str]) -> str:
    body = textwrap.indent("\n".join(lines), "    ")
    return f"def {name}({', '.join(parameters)}):\n{body}\n"


def _inputs_source(draft: Draft) -> str:
    lines = ["torch.manual_seed(0)", *draft.setup]
    for name, expression in draft.inputs.items():
        lines.append(f"{name} = {expression}")
    lines.append(f"return [{', '.join(draft.inputs)}]")
    return _definition("make_inputs", ["to"], lines)


def _function_source(draft: Draft) -> str:
    parameters = list(draft.inputs)
    lines = [*draft.body, "return y"]
    transform = draft.choice["autograd"]
    if transform not in ("none", "backward"):
        float_parameters = [name for name in parameters if name in ("x", "s")]
        lines = _definition("inner", float_parameters, lines).splitlines()
        lines.append(f"return {_transformed_call(transform, float_parameters)}")
    return _definition("fn", parameters, lines)


def _transformed_call(transform: str, parameters: list[str]) -> str:
    """Write the call of `inner` under `grad`, `vmap` or `jvp`."""
    arguments = ", ".join(parameters)
    if transform == "grad":
        positions = tuple(range(len(parameters)))
        return f"torch.func.grad(lambda {arguments}: (inner({arguments}) ** 2).sum(), {positions})({arguments})"
    if transform == "vmap":
        batches = ", ".join(f"torch.stack([{name}, -{name}])" for name in parameters)
        return f"torch.func.vmap(inner)({batches})"
    tangents = ", ".join(f"{name} * 2" for name in parameters)
    return f"torch.func.jvp(inner, ({arguments},), ({tangents},))"
