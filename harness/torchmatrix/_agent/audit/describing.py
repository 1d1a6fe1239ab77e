"""Turns a wrong call of an operator into a suspect that is ready to file."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from typing import Any

from ..._protocol.suspects import EAGER, Suspect
from . import causes, references, tensors, wording
from .checking import Call, Verdict
from .findings import CannotCheckError, rounded
from .literals import LiteralWriter
from .references import comparable
from .sources import Source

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
    writer = LiteralWriter([call.arguments, verdict.result.expected])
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
    definition = references.DEFINITIONS.get(operator.family)
    form = comparable.FORMS.get(operator.family)
    helpers = [_OUTPUTS.format(written=list(operator.written))]
    if form:
        helpers.append(_source_with_helpers(form))
    lines = ["arguments = {"]
    for name, original in originals.items():
        lines.append(f"    {name!r}: {writer.value(call.arguments[name], original)},")
    lines.append("}")
    function = f"torch.ops.{operator.function}"
    if writer.keeps_values:
        lines.append("# What the operator gives for these arguments in float64 on the CPU.")
        lines.append(f"expected = {writer.tensor(verdict.result.expected.contiguous(), 'cpu')}")
    else:
        helpers.append(_WIDEN)
        lines.append("exact_arguments = {name: in_float64(value) for name, value in arguments.items()}")
        reference = function
        if definition:
            helpers.append(_source_with_helpers(definition))
            reference = definition.__name__
        lines.append(f"expected = {_outputs(reference, 'exact_arguments', form)}[{verdict.place}]")
    lines.append(f"actual = {_outputs(function, 'arguments', form)}[{verdict.place}]")
    lines.append(wording.assertion(verdict.result, verdict.comparison, writer.keeps_values))
    return "\n" + "\n".join(helpers) + "\n\n" + "\n".join(lines) + "\n"


def _outputs(function: str, arguments: str, form: Callable[..., Any] | None) -> str:
    outputs = f"outputs_of({function}, {arguments})"
    if form:
        return f"{form.__name__}({outputs}, {arguments})"
    return outputs


def _source_with_helpers(function: Callable[..., Any]) -> str:
    """Return the source of the function's module, without its docstring, its imports and its table."""
    source = inspect.getsource(sys.modules[function.__module__])
    definitions = source.partition("\nimport torch\n")[2].rpartition(": dict[str, Any] = {")[0].rpartition("\n")[0]
    return f"\nfrom typing import Any, Callable\n{definitions.rstrip()}\n"
