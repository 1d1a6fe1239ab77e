"""Turns a wrong compiled graph into a suspect that is ready to file."""

from __future__ import annotations

import inspect
import re
import textwrap
from typing import Any

from ...._protocol.measurements import COMPILED_GRAPH
from ...._protocol.suspects import COMPILED, Suspect
from ...compat import torch_compiler
from .. import wording
from ..findings import CannotCheckError, rounded
from ..literals import LiteralWriter
from ..sources import Source, SourceFinder
from . import cutting, judging
from .narrowing import WrongProgram
from .program import CHANGED_INPUT, GRADIENT, Program, SavedTensor

_MOST_OPERATORS_NAMED = 6
_MOST_INPUTS_LISTED = 12
_DROPPED_CAST = (
    "Inductor leaves out a cast to half precision and back. Its option `emulate_precision_casts` keeps the cast."
)
_RELEASED_NAMES = re.compile(r"; +(\w+ = )+None$", re.MULTILINE)
_ANNOTATION = re.compile(r" ?: [\w.]+(?=[,)])")


def suspect_for(wrong: WrongProgram, whole: Program, sources: SourceFinder) -> Suspect:
    program = wrong.program
    writer = LiteralWriter([[saved.values for saved in program.saved_tensors], program.output_gradients])
    message = f"{_difference(wrong)} {_extent(wrong, whole)}"
    operator = _operator_name(program)
    cause = ""
    if wrong.verdict.drops_a_cast:
        cause = _DROPPED_CAST
    try:
        paragraphs = [f"{operator} gives a wrong result under torch.compile.", message, cause, writer.notice]
        script = writer.opening(paragraphs, program.device_type) + _script_body(wrong, writer)
        message = f"{message} {writer.notice}".strip()
    except CannotCheckError as error:
        script = ""
        message += f" There is no script, since {error}."
    inputs = [saved.describe() for saved in program.saved_tensors[:_MOST_INPUTS_LISTED]]
    source = _source_of(program, sources)
    return Suspect(
        operator,
        COMPILED,
        rounded(wrong.verdict.comparison.error),
        message=message,
        inputs="\n".join(inputs),
        source=source.user,
        library_source=source.library,
        cause=cause,
        script=script,
    )


def _operator_name(program: Program) -> str:
    names = judging.operators_of(program)
    if program.output_gradients and len(names) == 1:
        names = judging.backward_operators_of(program) or names
    if not names or len(names) > _MOST_OPERATORS_NAMED:
        return COMPILED_GRAPH
    return " + ".join(names)


def _difference(wrong: WrongProgram) -> str:
    verdict = wrong.verdict
    actual, eager = verdict.result.actual, verdict.eager
    subject = str(verdict.slot)
    if actual.dtype != eager.dtype:
        return f"The dtype of {subject} is {actual.dtype}, and is {eager.dtype} in eager."
    if verdict.drops_a_cast:
        return wording.difference(subject, verdict.result, verdict.comparison, reference="eager")
    text = wording.difference(subject, verdict.result, verdict.comparison)
    if actual.shape == eager.shape:
        text += f" Eager gives {eager[verdict.comparison.index].item():.8g}."
    return text


def _extent(wrong: WrongProgram, whole: Program) -> str:
    all_nodes = len(cutting.computing_nodes(whole))
    if not wrong.is_reproduced:
        return "The graph was not wrong when it was compiled again, so it could not be cut down."
    stage = torch_compiler.STAGES.get(wrong.backend.name, f"the back end `{wrong.backend.name}`")
    nodes = len(cutting.computing_nodes(wrong.program))
    return f"It goes wrong in {stage}. Calls of the graph that are needed for that: {nodes} of {all_nodes}."


def _source_of(program: Program, sources: SourceFinder) -> Source:
    for node in reversed(cutting.computing_nodes(program)):
        source = sources.in_traceback(node.meta.get("stack_trace") or "")
        if source.user:
            return source
    return Source()


def _script_body(wrong: WrongProgram, writer: LiteralWriter) -> str:
    backend, verdict = wrong.backend, wrong.verdict
    options = backend.options
    if backend.name == "inductor":
        options = {**torch_compiler.changed_inductor_settings(), **options}
    settings = f"backend={backend.name!r}, dynamic={backend.is_dynamic}"
    if options:
        settings += f", options={options!r}"
    lines = ["expected = result_of(program)"]
    if not backend.is_torchs_own:
        lines.append("# Put the project's own back end in the place of its name.")
    lines.append(f"actual = result_of(torch.compile(program, {settings}))")
    lines.append('assert actual.dtype == expected.dtype, f"the dtype is {actual.dtype}, and {expected.dtype} in eager"')
    lines.append(wording.assertion(verdict.result, verdict.comparison, writer.keeps_values))
    parts = [_function_source(wrong.program.module), _runner_source(wrong, writer), "\n".join(lines)]
    return "\n\n" + "\n\n\n".join(parts) + "\n"


def _function_source(module: Any) -> str:
    """Return the graph as a plain function, after the imports that it needs."""
    if any(node.op == "get_attr" for node in module.graph.nodes):
        raise CannotCheckError("its graph holds other graphs or constants")
    code = module.graph.python_code("self")
    function = code.src[code.src.index("def forward(") :].strip()
    header, _, body = function.partition("\n")
    header = _ANNOTATION.sub("", re.sub(r"forward\(self(, )?", "program(", header))
    body = _RELEASED_NAMES.sub("", body)
    imports = []
    for name, value in code.globals.items():
        if name not in ("torch", "inf", "nan") and re.search(rf"(?<![\w.]){name}\b(?! =)", body):
            imports.append(_import_of(name, value))
    return "\n".join([*imports, header, body])


def _import_of(name: str, value: Any) -> str:
    if inspect.ismodule(value):
        return f"import {value.__name__} as {name}"
    module = getattr(value, "__module__", None) or ""
    if module.partition(".")[0] not in ("torch", "math", "operator", "_operator", "builtins"):
        raise CannotCheckError(f"its graph calls {name}, which is not torch's")
    return f"from {module} import {value.__name__} as {name}"


def _runner_source(wrong: WrongProgram, writer: LiteralWriter) -> str:
    program, slot = wrong.program, wrong.verdict.slot
    lines = ["inputs = ["]
    lines += [f"    {_input_source(value, writer)}," for value in program.inputs]
    lines.append("]")
    contexts = [f"torch.set_grad_enabled({program.surroundings.is_grad_enabled})"]
    for device_type, dtype in program.surroundings.autocast_dtypes.items():
        contexts.append(f"torch.autocast({device_type!r}, {dtype})")
    lines += [f"with {', '.join(contexts)}:", "    outputs = function(*inputs)"]
    if slot.kind == GRADIENT:
        lines.append("gradients = {")
        for place, gradient in program.output_gradients.items():
            lines.append(f"    {place}: {writer.tensor(gradient, program.device_type)},")
        lines.append("}")
        lines.append(
            "roots = {outputs[n]: each.to(outputs[n]) for n, each in gradients.items() if outputs[n].requires_grad}"
        )
        lines.append(f"return torch.autograd.grad(list(roots), inputs[{slot.place}], list(roots.values()))[0]")
    elif slot.kind == CHANGED_INPUT:
        lines.append(f"return inputs[{slot.place}].detach()")
    else:
        lines.append(f"return outputs[{slot.place}].detach()")
    return "def result_of(function):\n" + textwrap.indent("\n".join(lines), "    ")


def _input_source(value: Any, writer: LiteralWriter) -> str:
    if not isinstance(value, SavedTensor):
        return writer.value(value, value)
    source = writer.tensor(value.values, value.device)
    if value.requires_grad:
        source += ".requires_grad_()"
    if not value.is_leaf:
        source += ".clone()"
    return source
