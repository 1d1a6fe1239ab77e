"""What was asked for, and the config, project and runtimes that follow from it."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from torchmatrix._base.errors import UsageError
from torchmatrix._base.files import bundled
from torchmatrix._options.load import load
from torchmatrix._options.model import Settings
from torchmatrix._project import files, requirements
from torchmatrix._project.files import Project
from torchmatrix._project.requirements import Needs
from torchmatrix._results.storage import known
from torchmatrix._results.storage.known import KnownFailure
from torchmatrix._runtimes.choice import Runtimes
from torchmatrix._stacks.sources import Sources

# What a project's config says about its own tests, and so not about the bundled suites.
_PROJECT_KEYS = ("pytest_args", "extras", "groups", "deps", "setup", "artifacts")


@dataclass(frozen=True)
class Request:
    stacks: Sequence[str] = ()
    releases: Sequence[str] = ()
    project: Path | None = None
    suites: Sequence[str] = ()
    config_file: Path | None = None
    flags: Mapping[str, Any] = field(default_factory=dict)  # config keys
    interpreter: str | None = None
    on_cpu: bool = False
    label: str = ""
    full: bool = False
    cold: bool = False
    shard: tuple[int, int] = (1, 1)
    durations: str = ""
    baseline: str = ""
    only: Sequence[str] = ()
    pytest_args: Sequence[str] = ()
    use_known_failures: bool = True


class Workspace:
    def __init__(self, request: Request, uv_cache: str = "") -> None:
        if request.project and not request.project.is_dir():
            raise UsageError(f"--project {request.project} is not a folder.")
        self.request = request
        self.folder = (request.project or Path.cwd()).resolve()
        self.config = load(self.folder, request.config_file, request.flags)
        self.sources = replace(Sources.from_config(self.config), uv_cache=uv_cache)
        self.runtimes = Runtimes(self.config, self.sources, request.interpreter)

    @functools.cached_property
    def project(self) -> Project:
        request, values = self.request, self.config.values
        if request.suites or values.suites:
            return files.bundled_suites(request.suites or values.suites)
        if request.project or values.pytest_args or files.looks_like_project(self.folder):
            return files.from_folder(self.folder, self.config)
        return files.bundled_suites([])

    @functools.cached_property
    def needs(self) -> Needs:
        return Needs() if self.project.suites else requirements.read(self.folder)

    @functools.cached_property
    def known_failures(self) -> list[KnownFailure]:
        if not self.request.use_known_failures:
            return []
        own = self.config.path("known-failures")
        paths = [own] if own.exists() or "known_failures" in self.config.values.model_fields_set else []
        paths += [bundled("suites") / "known-failures.toml"] if self.project.suites else []
        return [entry for path in paths for entry in known.read(path)]


def for_bundled_suites(settings: Settings) -> Settings:
    defaults = Settings()
    return settings.model_copy(update={key: getattr(defaults, key) for key in _PROJECT_KEYS})
