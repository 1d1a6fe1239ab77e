"""Turns a wrong call of an operator into a suspect that is ready to file."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any

import torch

from ..._protocol.suspects import EAGER, Suspect
from . import causes, references, tensors, wording
from .checking import Call, Verdict
from .findings import CannotCheckError, rounded
from .literals import LiteralWriter
from .references import comparable
from .sources import Source
from .tensors import Tensor

_OUTPUTS = '''
def outputs_of(function, arguments):
    """Return the tensors that the call returns, followed by the others that it writes to."""
    outputs = function(**arguments)
    outputs = flatten(outputs) if outputs is not None else []
    for name in {written}:
        outputs += [tensor for tensor in flatten(arguments[name]) if not any(tensor is other for other in outputs)]
    return outputs


def flatten(value):
    if isinstance(value, (list, tuple)):
        return [leaf for item in value for leaf in flatten(item)]
    return [value]
'''
_WIDEN = """
def in_float64(value):
    if isinstance(value, list):
        return [in_float64(item) for item in value]
    if isinstance(value, torch.Tensor):
        return value.to("cpu", in_float64(value.dtype), copy=True)
    if isinstance(value, torch.dtype) and (value.is_floating_point or value.is_complex):
        return torch.complex128 if value.is_complex else torch.float64
    return torch.device("cpu") if isinstance(value, torch.device) else value
"""


def suspect_for(call: Call, verdict: Verdict, originals: dict[str, Any], device_type: str, source: Source) -> Suspect:
    """Describe a wrong call. `originals` are its real arguments, of which `call` holds copies or parts."""
    operator = call.operator
    subject = "its output"
    if len(call.outputs) > 1:
        subject = f"its output {verdict.place}"
    message = wording.difference(subject, verdict.result, verdict.comparison)
    cause = causes.likely_cause(call, verdict, device_type)
    writer = LiteralWriter(call.arguments)
    try:
        paragraphs = [f"{operator.function} gives a wrong result.", message, cause, writer.notice]
        script = writer.opening(paragraphs, device_type) + _script_body(call, verdict, originals, writer)
        message = f"{message} {writer.notice}".strip()
    except CannotCheckError as error:
        script = ""
        message += f" There is no script, since {error}."
    if not operator.family:
        message += " The script must import the module that defines this operator."
    inputs = [f"{name}: {tensors.describe(value)}" for name, value in originals.items() if value is not None]
    return Suspect(
        operator.name,
        EAGER,
        rounded(verdict.comparison.error),
        message=message,
        inputs="\n".join(inputs),
        source=source.user,
        library_source=source.library,
        cause=cause,
        script=script,
    )


def _script_body(call: Call, verdict: Verdict, originals: dict[str, Any], writer: LiteralWriter) -> str:
    operator = call.operator
    helpers: list[str] = []
    lines = ["arguments = {"]
    for name, original in originals.items():
        lines.append(f"    {name!r}: {writer.value(call.arguments[name], original)},")
    lines.append("}")
    function = f"torch.ops.{operator.function}"
    expected = _in_fewest_bytes(verdict)
    if writer.keeps_values and writer.makes_room_for(expected):
        lines.append("# What the operator gives for these arguments in float64 on the CPU.")
        lines.append(f"expected = {writer.tensor(expected, 'cpu')}")
    else:
        helpers.append(_WIDEN)
        lines.append("exact_arguments = {name: in_float64(value) for name, value in arguments.items()}")
        if definition := references.DEFINITIONS.get(operator.family):
            helpers.append(_source_with_helpers(definition))
            lines.append(f"expected = {definition.__name__}(**exact_arguments)[{verdict.place}]")
        else:
            lines.append(f"expected = {_output_of(function, 'exact_arguments', call, verdict, helpers)}")
    lines.append(f"actual = {_output_of(function, 'arguments', call, verdict, helpers)}")
    lines.append(wording.assertion(verdict.result, verdict.comparison, writer.keeps_values))
    return "\n".join(["", *dict.fromkeys(helpers), "", *lines, ""])


def _in_fewest_bytes(verdict: Verdict) -> Tensor:
    """Return the reference in float32, if that is ample for the result's dtype and holds its values."""
    expected = verdict.result.expected.contiguous()
    is_narrow = expected.dtype == torch.float64 and verdict.result.actual.element_size() <= 4
    if is_narrow and torch.equal(expected.float().isfinite(), expected.isfinite()):
        return expected.float()
    return expected


def _output_of(function: str, arguments: str, call: Call, verdict: Verdict, helpers: list[str]) -> str:
    """Return the expression for the wrong output, and add the source of the functions that it needs to `helpers`."""
    operator = call.operator
    form = comparable.FORMS.get(operator.family)
    if operator.returns_one_tensor and len(call.outputs) == 1 and not form:
        return f"{function}(**{arguments})"
    helpers.append(_OUTPUTS.format(written=list(operator.written)))
    outputs = f"outputs_of({function}, {arguments})"
    if form:
        helpers.append(_source_with_helpers(form))
        outputs = f"{form.__name__}({outputs}, {arguments})"
    return f"{outputs}[{verdict.place}]"


def _source_with_helpers(function: Callable[..., Any]) -> str:
    """Return the source of the function's module, without its docstring, its imports and its table."""
    source = inspect.getsource(sys.modules[function.__module__])
    definitions = source.partition("\nimport torch\n")[2].rpartition(": dict[str, Any] = {")[0].rpartition("\n")[0]
    return f"\nfrom typing import Any, Callable\n{definitions.rstrip()}\n"
