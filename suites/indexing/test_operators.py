from __future__ import annotations

import pytest

from indexing import grid, programs, script
from indexing.check import Check, Finding, stage_of
from support.devices import has_float64
from support.settings import BACKEND, FULL


class Disagreement(AssertionError):
    pass


def _cases() -> list[grid.Case]:
    if FULL:
        return grid.full()
    return grid.quick()


def _failure_message(case: grid.Case, finding: Finding) -> str:
    """Word a finding so that a report groups a compiler's error by its text, and a silent difference by operator."""
    if finding.difference.kind == "raises":
        return f"{finding.stage}: {finding.difference.text}"
    return f"{finding.stage}: {case.operator.name}: {finding.difference.text}"


@pytest.mark.parametrize("case", _cases(), ids=grid.case_id)
def test_agrees(case: grid.Case, device: str, request: pytest.FixtureRequest) -> None:
    program = programs.write_program(case.operator, case.choice)
    if program.faults_on_gpu and device != "cpu":
        pytest.skip("on a GPU an index out of range is a device-side assert, in eager too")
    if program.uses_float64 and not has_float64(device):
        pytest.skip("this GPU has no float64")
    # If the compiled code kills the process, its last output is all that is left.
    crash = Finding(stage_of(BACKEND), script.MAY_DIE, len(program.inputs))
    print(script.standalone(program, crash, device))
    if finding := Check(program, device).first_finding():
        request.node.user_properties.append(("script", script.standalone(program, finding, device)))
        raise Disagreement(_failure_message(case, finding)) from finding.difference.error
