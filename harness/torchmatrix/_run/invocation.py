"""Describes how a column was asked for, in the form that column.json keeps."""

import contextlib
from collections.abc import Callable
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from torchmatrix._base.errors import UsageError
from torchmatrix._base.text import without_credentials
from torchmatrix._project.requirement_lines import gather
from torchmatrix._results.storage.record import Invocation, Selection, stored_options, stored_values
from torchmatrix._run.plan import ColumnPlan
from torchmatrix._run.workspace import Workspace


def selection_of(workspace: Workspace, mask: Callable[[str], str]) -> Selection:
    """Say which tests were chosen. A stack's own keys stay out, or one run's columns would make each other stale."""
    options = workspace.options.model_copy(update={"suites": list(workspace.project.suites)})
    return Selection(**stored_values(options, "selection", mask))


def invocation_of(plan: ColumnPlan, workspace: Workspace, mask: Callable[[str], str]) -> Invocation:
    """Say what it takes to run the column's tests again. `mask` hides the secrets in a text."""
    out = workspace.config.path("out")
    if out.is_relative_to(Path.cwd()):
        out = out.relative_to(Path.cwd())
    as_it_ran = {"runtime": plan.runtime.name, "host": without_credentials(plan.host), "out": str(out)}
    values = stored_values(plan.options.model_copy(update=as_it_ran), "invocation", mask)
    typed = [declared.name for declared in stored_options("invocation") if declared.key in workspace.config.overrides]
    return Invocation(
        stack=plan.reference,
        typed=typed,
        axes=dict(plan.stack.axes),
        release_axis=next(iter(plan.stack.axes_that_set("torch", "lock", "image")), ""),
        has_own_lock=plan.stack.lock_file is not None,
        requested=_requested_packages(plan, workspace.folder),
        **values,
    )


def _requested_packages(plan: ColumnPlan, project_root: Path) -> dict[str, str]:
    """Return the bounds on each package that the column's `deps`, their files and its `packages` name."""
    texts = list(plan.stack.packages)
    with contextlib.suppress(UsageError):  # the column reports a bad line once it is resolved
        lines = gather(plan.options.deps, project_root)
        texts += [line.text for line in [*lines.requirements, *lines.constraints]]
    bounds: dict[str, list[str]] = {}
    for text in texts:
        with contextlib.suppress(InvalidRequirement):
            requirement = Requirement(text)
            bounds.setdefault(canonicalize_name(requirement.name), []).extend(map(str, requirement.specifier))
    return {name: ",".join(sorted(specifiers)) for name, specifiers in bounds.items()}
