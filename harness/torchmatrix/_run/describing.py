"""Asks an environment from inside what it holds, and what a package with computed requirements needs."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from torchmatrix._base.errors import BuildError
from torchmatrix._base.files import digest, write_text
from torchmatrix._base.locations import cache_folder
from torchmatrix._options.declaration import agent_options
from torchmatrix._project.layer import label_of
from torchmatrix._project.source_builds import Metadata
from torchmatrix._project.version import version_variables
from torchmatrix._protocol import codec
from torchmatrix._protocol.events import Description, Log, Problem, parse_event
from torchmatrix._protocol.job import Job, LocalPackage, Purpose
from torchmatrix._run.plan import ColumnPlan
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.interface import Devices, Launch, Progress, Recipe, Task


class NotKnownYetError(Exception):
    """The answer needs a build, and none is allowed."""


@dataclass(frozen=True)
class Describer:
    plan: ColumnPlan
    workspace: Workspace
    progress: Progress
    may_build: bool = True

    def environment(self, recipe: Recipe) -> Description:
        """Ask what is installed."""
        return self._ask(recipe, self._job(), "asking the environment what is installed")

    def project(self, recipe: Recipe, backend: Sequence[str]) -> Description:
        """Ask the project's build backend what the project requires."""
        job = replace(self._job(), build_backend=tuple(backend), build_env=version_variables(self.workspace.folder))
        return self._ask_once(recipe, job, "the project", self.workspace.project.build_digest)

    def local_package(self, recipe: Recipe, backend: Sequence[str], package: LocalPackage) -> Description:
        """Ask a local package's build backend what the package requires."""
        job = replace(self._job(), build_backend=tuple(backend), local_packages=(package,))
        return self._ask_once(recipe, job, package.label, package.build_key)

    def last_source_pin(self, recipe: Recipe) -> Metadata:
        """Build the recipe's source pins, and return the metadata of the last."""
        pin = recipe.layer.source_pins[-1]
        job = replace(self._job(), described_package=pin.url or pin.name)
        return Metadata(**self._ask_once(recipe, job, label_of(pin), job.described_package).project)

    def _job(self) -> Job:
        return Job(
            Purpose.DESCRIBE,
            options=agent_options(self.plan.options),
            library_path=tuple(self.plan.stack.library_path),
            project_folder=self.workspace.project.folder_in_copy,
        )

    def _ask_once(self, recipe: Recipe, job: Job, subject: str, key: str) -> Description:
        """Ask, unless the answer is kept. It is kept for a lock, but not for an image, whose tag may move."""
        step = f"asking what {subject} requires"
        if recipe.chosen is None:
            return self._ask(recipe, job, step)
        inputs = (recipe.chosen.lock.digest, self.plan.stack.image, recipe.python, recipe.layer.digest)
        kept = cache_folder("locks") / f"described-{digest(inputs, key)}.json"
        with contextlib.suppress(OSError, ValueError):
            return codec.decode(kept.read_bytes(), [Description])
        description = self._ask(recipe, job, step)
        write_text(kept, codec.encode(description))
        return description

    def _ask(self, recipe: Recipe, job: Job, step: str) -> Description:
        """Build the recipe's environment, and run the job in it."""
        if not self.may_build:
            raise NotKnownYetError
        built = self.plan.runtime.build(recipe, self.progress)
        self.progress.step(step)
        answers: list[Description] = []
        problems: list[str] = []

        def on_line(line: str) -> None:
            match parse_event(line):
                case Description() as description:
                    answers.append(description)
                case Problem(text):
                    problems.append(text)
                case Log(text):
                    self.progress.log(text)

        launch = Launch(self.plan.stack, built, self.workspace.project, Devices())
        self.plan.runtime.run(launch, [Task(job, on_line, problems.append)], self.progress)
        if answers:
            return answers[0]
        if problems:
            raise BuildError(problems[0])
        raise BuildError("the environment did not answer. See build.log.")
