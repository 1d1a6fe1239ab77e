"""Asks an environment from inside what it holds, and what a project with computed requirements needs."""

import contextlib
from collections.abc import Sequence

from torchmatrix._base.errors import BuildError
from torchmatrix._base.files import digest, write_text
from torchmatrix._base.locations import cache_folder
from torchmatrix._options.model import agent_options
from torchmatrix._project.version import version_variables
from torchmatrix._protocol import codec
from torchmatrix._protocol.events import Description, Log, Problem, parse_event
from torchmatrix._protocol.job import Job, Purpose
from torchmatrix._run.plan import ColumnPlan
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.interface import Devices, Launch, Progress, Recipe, Task


def describe_project(
    plan: ColumnPlan, workspace: Workspace, recipe: Recipe, backend: Sequence[str], progress: Progress
) -> Description:
    """Ask the project's build backend. The answer is kept for a lock, but not for an image, whose tag may move."""
    if recipe.chosen is None:
        return describe(plan, workspace, recipe, progress, backend)
    inputs = (recipe.chosen.lock.digest, plan.stack.image, recipe.python, recipe.layer.digest)
    kept = cache_folder("locks") / f"described-{digest(inputs, workspace.project.build_digest)}.json"
    with contextlib.suppress(OSError, ValueError):
        return codec.decode(kept.read_bytes(), [Description])
    description = describe(plan, workspace, recipe, progress, backend)
    write_text(kept, codec.encode(description))
    return description


def describe(
    plan: ColumnPlan, workspace: Workspace, recipe: Recipe, progress: Progress, backend: Sequence[str] = ()
) -> Description:
    """Build the recipe's environment, and run a job in it that describes it."""
    built = plan.runtime.build(recipe, progress)
    progress.step("asking the environment what is installed and required")
    job = Job(
        Purpose.DESCRIBE,
        options=agent_options(plan.options),
        library_path=tuple(plan.stack.library_path),
        project_folder=workspace.project.folder_in_copy,
        build_backend=tuple(backend),
        build_env=version_variables(workspace.folder),
    )
    answers: list[Description] = []
    problems: list[str] = []

    def on_line(line: str) -> None:
        match parse_event(line):
            case Description() as description:
                answers.append(description)
            case Problem(text):
                problems.append(text)
            case Log(text):
                progress.log(text)

    launch = Launch(plan.stack, built, workspace.project, Devices())
    plan.runtime.run(launch, [Task(job, on_line, problems.append)], progress)
    if answers:
        return answers[0]
    if problems:
        raise BuildError(problems[0])
    raise BuildError("the environment did not answer. See build.log.")
