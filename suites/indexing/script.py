"""A failing case as a script that needs only torch, and that fails for as long as the bug is there."""

from __future__ import annotations

import inspect
import re

import torch

from indexing.check import FAKE, REFERENCE, STAGES, Finding
from indexing.compare import Difference
from indexing.observe import observe
from indexing.programs import Program

MAY_DIE = Difference("the process may die")
_MUST_REJECT = """\
try:
    {eager}
except Exception as error:
    print("eager raises:", error)
else:
    raise SystemExit("eager accepts this input too")
try:
    {actual}
except Exception:
    pass
else:
    raise AssertionError("the compiled function accepts what eager rejects")
"""


def _comparison(program: Program, finding: Finding) -> str:
    def run(function: str, inputs: str = "make_inputs(to_device)", backward: bool = program.backward) -> str:
        return f"observe({function}, {inputs}, backward={backward})"

    if finding.stage == REFERENCE:
        in_float64 = "make_inputs(lambda t: t.double() if t.is_floating_point() else t)"
        return f"expected = {run('fn', in_float64)}\nactual = {run('fn')}\n"
    if finding.stage == FAKE:
        fake = run("fn", "[mode.from_tensor(t) for t in inputs]", backward=False)
        return (
            f"expected = {run('fn')}\ninputs = make_inputs(to_device)\n"
            f"with torch._subclasses.FakeTensorMode() as mode:\n    actual = {fake}\n"
        )
    if finding.difference.text.startswith("accepts") or (finding.difference is MAY_DIE and program.faults_on_gpu):
        return _MUST_REJECT.format(eager=run("fn"), actual=run("compiled"))
    return f"expected = {run('fn')}\nactual = {run('compiled')}\n"


def standalone(program: Program, finding: Finding, device: str) -> str:
    backend = next((name for name, stage in STAGES.items() if stage == finding.stage), "")
    summary = finding.difference.text.splitlines()[0][:150]
    parts = [
        f"# torch {torch.__version__} on {device}. {finding.stage}: {summary}\nimport torch\n",
        program.function,
        re.sub(r"\(function: .*:\n", "(function, inputs, backward):\n", inspect.getsource(observe), count=1),
        f"def to_device(tensor):\n    return tensor.to({device!r})\n",
    ]
    if backend:
        parts.append(f"compiled = torch.compile(fn, backend={backend!r}, fullgraph=True, dynamic={program.dynamic})\n")
    parts += [f"{inputs}\n\n{_comparison(program, finding)}" for inputs in program.inputs[: finding.sizes]]
    return "\n\n".join(parts) + (f"{finding.difference.assertion}\n" if finding.difference.assertion else "")
