"""`list` shows the columns that the stacks, releases, axes, targets and hosts make, and the targets there are."""

import json
from collections import defaultdict
from dataclasses import asdict, dataclass, field

from torchmatrix._base.errors import Exit, UsageError
from torchmatrix._base.text import without_credentials
from torchmatrix._report import terminal
from torchmatrix._run import absent
from torchmatrix._run.expansion import WantedColumn, all_stacks, expand
from torchmatrix._run.workspace import Workspace
from torchmatrix._stacks import locks
from torchmatrix._stacks.resolve import Target
from torchmatrix._vendors.targets import Targets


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
    target: dict[str, object] | None = None  # the absent GPU that it runs as
    possible_targets: list[str] = field(default_factory=list)  # what `--as` can make of its stack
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
    screen = terminal.console()
    screen.print(terminal.table(rows))
    if not workspace.typed.stacks and not workspace.typed.targets:
        for more_rows in (_target_rows(workspace.targets), _group_rows(workspace.targets)):
            screen.print()
            screen.print(terminal.table(more_rows))
    return Exit.OK


def _target_rows(targets: Targets) -> list[list[str]]:
    rows = [["target for --as", "vendor", "card", "warp", "shared bytes", "also called"]]
    for target in targets.all:
        gpu = target.gpu
        cards = ", ".join(target.cards) or "-"
        rows.append([target.name, gpu.vendor, gpu.card, str(gpu.warp_size), f"{gpu.shared_bytes:,}", cards])
    return rows


def _group_rows(targets: Targets) -> list[list[str]]:
    groups_by_members = defaultdict(list)
    for group, members in sorted(targets.groups().items()):
        groups_by_members[", ".join(members)].append(group)
    rows = [["group for --as", "targets"]]
    for members_text, groups in groups_by_members.items():
        rows.append([", ".join(groups), members_text])
    return rows


def _describe(column: WantedColumn, workspace: Workspace) -> _Entry:
    stack = column.stack
    entry = _Entry(
        column.id,
        stack.name,
        stack.vendor.name,
        no_xformers=stack.no_xformers or None,
        axes=dict(stack.axes),
        host=without_credentials(column.host) or None,
        needs_gpu=stack.vendor.device != "cpu" and stack.settings.device != "cpu" and not column.target,
        configured=bool(workspace.options.stacks),
    )
    if column.target:
        entry.target = column.target.as_fact()
    if not absent.obstacle(stack):
        entry.possible_targets = [target.name for target in workspace.targets.all]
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
