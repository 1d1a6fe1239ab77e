from __future__ import annotations

import pytest

from indexing import grid, programs, script
from indexing.check import STAGES, Check, Finding
from support.settings import BACKEND, FULL


class Disagreement(AssertionError):
    pass


@pytest.mark.parametrize("case", grid.full() if FULL else grid.quick(), ids=grid.case_id)
def test_agrees(case: grid.Case, device: str, request: pytest.FixtureRequest) -> None:
    program = programs.program(*case)
    if program.faults_on_gpu and device != "cpu":
        pytest.skip("on a GPU an index out of range is a device-side assert, in eager too")
    # If the compiled code kills the process, its last output is all that is left.
    crash = Finding(STAGES.get(BACKEND, BACKEND), script.MAY_DIE, len(program.inputs))
    print(script.standalone(program, crash, device))
    if finding := Check(program, device).first_finding():
        request.node.user_properties.append(("script", script.standalone(program, finding, device)))
        # A compiler's own error groups by its text. A silent difference groups by operator.
        subject = "" if finding.difference.text.startswith("raises") else f"{case[0].name}: "
        raise Disagreement(f"{finding.stage}: {subject}{finding.difference.text}") from finding.difference.error
