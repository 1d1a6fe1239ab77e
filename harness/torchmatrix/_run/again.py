"""Asks again for a column that is stored, as `run --failed` and `debug` do."""

from torchmatrix._results.analysis import rerun
from torchmatrix._results.model import Column
from torchmatrix._run.workspace import Workspace
from torchmatrix._vendors.targets import NONE


def workspace_for(column: Column, typed_now: Workspace) -> Workspace:
    """Return a workspace with the flags that the column ran with. Those that are typed now win, or add to them."""
    flags = rerun.stored_flags(column)
    if typed_now.typed.runtime != "auto" and typed_now.typed.runtime != flags.get("runtime"):
        flags.pop("interpreter", None)
        flags.pop("host", None)
    if typed_now.typed.interpreter or typed_now.typed.host:
        flags.pop("runtime", None)
    if typed_now.typed.targets:
        flags.pop("device", None)
        flags.pop("audit", None)
    if typed_now.typed.device or "targets" not in flags:
        flags["targets"] = [NONE]  # whatever the config says today
    pytest_args = [*flags.get("typed-pytest-args", ()), *typed_now.typed.typed_pytest_args]
    merged = Workspace({**flags, **typed_now.flags})
    return merged.with_flags(stacks=[column.invocation["stack"]], releases=[], typed_pytest_args=pytest_args)
