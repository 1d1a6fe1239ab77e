"""Writes a failing case as a script that needs only torch, and that fails for as long as the bug is there."""

from __future__ import annotations

import inspect
import re

import torch

from indexing.check import EAGER_STAGE, FAKE_STAGE, Finding, backend_of
from indexing.compare import Difference
from indexing.observe import observe
from indexing.programs import Program
from support import compat

MAY_DIE = Difference("the process may die")

_AGAINST_REFERENCE = """\
expected = observe(fn, make_inputs(lambda t: t.double() if t.is_floating_point() else t), backward={backward})
actual = observe(fn, make_inputs(to_device), backward={backward})
"""
_FAKE_AGAINST_EAGER = """\
expected = observe(fn, make_inputs(to_device), backward={backward})
inputs = make_inputs(to_device)
with {fake_tensor_mode} as mode:
    actual = observe(fn, [mode.from_tensor(t) for t in inputs], backward=False)
"""
_COMPILED_AGAINST_EAGER = """\
expected = observe(fn, make_inputs(to_device), backward={backward})
actual = observe(compiled, make_inputs(to_device), backward={backward})
"""
_BOTH_MUST_REJECT = """\
try:
    observe(fn, make_inputs(to_device), backward={backward})
except Exception as error:
    print("eager raises:", error)
else:
    raise SystemExit("eager accepts this input too")
try:
    observe(compiled, make_inputs(to_device), backward={backward})
except Exception:
    pass
else:
    raise AssertionError("the compiled function accepts what eager rejects")
"""


def standalone(program: Program, finding: Finding, device: str) -> str:
    """Write the script that shows a finding."""
    summary = finding.difference.text.splitlines()[0][:150]
    parts = [
        f"# torch {torch.__version__} on {device}. {finding.stage}: {summary}\nimport torch\n",
        program.function,
        _observe_without_annotations(),
        f"def to_device(tensor):\n    return tensor.to({device!r})\n",
    ]
    if backend := backend_of(finding.stage):
        parts.append(f"compiled = torch.compile(fn, backend={backend!r}, fullgraph=True, dynamic={program.dynamic})\n")
    template = _comparison_template(program, finding)
    comparison = template.format(backward=program.backward, fake_tensor_mode=compat.FAKE_TENSOR_MODE_SOURCE)
    for make_inputs in program.inputs[: finding.size_count]:
        parts += [make_inputs, comparison]
    script = "\n\n".join(parts)
    if finding.difference.assertion:
        script += f"{finding.difference.assertion}\n"
    return script


def _observe_without_annotations() -> str:
    return re.sub(r"\(function: .*:\n", "(function, inputs, backward):\n", inspect.getsource(observe), count=1)


def _comparison_template(program: Program, finding: Finding) -> str:
    if finding.stage == EAGER_STAGE:
        return _AGAINST_REFERENCE
    if finding.stage == FAKE_STAGE:
        return _FAKE_AGAINST_EAGER
    if finding.difference.kind == "accepts":
        return _BOTH_MUST_REJECT
    if finding.difference is MAY_DIE and program.faults_on_gpu:
        return _BOTH_MUST_REJECT
    return _COMPILED_AGAINST_EAGER
