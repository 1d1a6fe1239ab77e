from types import SimpleNamespace

import pytest

from torchmatrix._agent.processes import records
from torchmatrix._agent.supervisor.session import causes_first

CONTROLLER = SimpleNamespace(role=records.Role.PYTEST)
WORKER = SimpleNamespace(role=records.Role.WORKER)


@pytest.mark.parametrize("cause", [records.Crowded(records.PORT_TAKEN), records.InternalError("KeyError")])
def test_a_workers_error_comes_before_the_controllers_that_follows_from_it(cause):
    others = [(CONTROLLER, records.Noted("a")), (CONTROLLER, records.InternalError("b")), (WORKER, records.Noted("c"))]
    assert causes_first([*others, (WORKER, cause)]) == [(WORKER, cause), *others]
