"""`lock` resolves stacks, and writes their locks into the project."""

from torchmatrix._base.errors import BuildError, Exit
from torchmatrix._base.files import write_text
from torchmatrix._base.processes import discard
from torchmatrix._base.text import plural
from torchmatrix._project.kept import forget_resolved
from torchmatrix._report import terminal
from torchmatrix._run.expansion import all_stacks, expand
from torchmatrix._run.workspace import Workspace
from torchmatrix._stacks import locks
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import Target, resolve


def lock(workspace: Workspace) -> Exit:
    stacks = {}  # by lock, since columns that differ only in `deps`, variables or hosts share one
    # A lock is the same for every runtime, and `current` would leave out the values that change it.
    for column in expand(all_stacks(workspace), workspace.with_flags(runtime="auto")):
        stack = column.stack
        stacks[locks.file_name(stack), stack.image, stack.lock_file] = stack
    forget_resolved(workspace.folder)  # the next run resolves the project's own requirements anew too
    screen = terminal.console()
    status = Exit.OK
    for stack in stacks.values():
        try:
            terminal.say(screen, f"{stack.name}: {_lock_stack(stack, workspace)}")
        except BuildError as error:
            terminal.say(screen, f"{stack.name}: {error}", "red")
            status = Exit.INCOMPLETE
    return status


def _lock_stack(stack: Stack, workspace: Workspace) -> str:
    """Write one stack's lock, and say what was done."""
    if stack.image:
        return "fixed by its image"
    if stack.lock_file:
        return "fixed by its lock file"
    resolved = resolve(stack, Target(stack.python), workspace.sources, discard)
    path = workspace.config.path("locks") / locks.file_name(stack)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_text(path, resolved.render())
    return f"wrote {path}, with {plural(len(resolved.pins), 'package')}"
