"""`list` shows the columns that the stacks, releases, axes and hosts make."""

import json
from dataclasses import asdict, dataclass, field

from torchmatrix._base.errors import Exit, UsageError
from torchmatrix._base.text import without_credentials
from torchmatrix._report import terminal
from torchmatrix._run.expansion import WantedColumn, all_stacks, expand
from torchmatrix._run.workspace import Workspace
from torchmatrix._stacks import locks
from torchmatrix._stacks.resolve import Target


@dataclass
class _Entry:
    """One column, as `--json` prints it. What a ready image holds is not known."""

    id: str
    name: str
    vendor: str
    torch: str | None = None
    build: str | None = None
    python: str | None = None
    xformers: str | None = None
    no_xformers: str | None = None
    lock: str = "none"
    image: str | None = None
    axes: dict[str, str] = field(default_factory=dict)
    host: str | None = None
    needs_gpu: bool = False
    configured: bool = False  # whether `stacks` or the command line names it


def list_stacks(workspace: Workspace) -> Exit:
    entries = [_describe(column, workspace) for column in expand(all_stacks(workspace), workspace)]
    if workspace.options.as_json:
        print(json.dumps([asdict(entry) for entry in entries]))  # on one line, as a CI output must be
        return Exit.OK
    rows = [["stack", "vendor", "torch", "build", "python", "xformers", "lock"]]
    for entry in entries:
        cells = [entry.id, entry.vendor, entry.torch, entry.build, entry.python, entry.xformers, entry.lock]
        rows.append([cell or "-" for cell in cells])
    terminal.console().print(terminal.table(rows))
    return Exit.OK


def _describe(column: WantedColumn, workspace: Workspace) -> _Entry:
    stack = column.stack
    entry = _Entry(
        column.id,
        stack.name,
        stack.vendor.name,
        no_xformers=stack.no_xformers or None,
        axes=dict(stack.axes),
        host=without_credentials(column.host) or None,
        needs_gpu=stack.vendor.device != "cpu" and stack.settings.device != "cpu",
        configured=bool(workspace.options.stacks),
    )
    if stack.image:
        entry.image = stack.image
        return entry
    entry.torch = stack.torch
    entry.build = stack.build
    entry.python = stack.python
    try:
        stored = locks.stored(stack, Target(stack.python), workspace.config.path("locks"))
    except UsageError:
        entry.lock = "outdated"
        return entry
    if stored is None:
        entry.lock = "resolved"
        return entry
    entry.lock = stored.origin
    entry.xformers = stored.lock.versions.get("xformers")
    return entry
