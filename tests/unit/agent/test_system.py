import os
import pwd

from torchmatrix._agent.prepare import system


def test_a_user_with_no_name_is_called_by_number(monkeypatch):
    for variable in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(variable, raising=False)
    unused = max(entry.pw_uid for entry in pwd.getpwall()) + 1
    monkeypatch.setattr(os, "getuid", lambda: unused)
    assert system.user_name() == f"uid_{unused}"
