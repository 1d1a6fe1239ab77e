"""The folder that the host has prepared: the job, its options and the copy of the project."""

from __future__ import annotations

import os
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, cast

from .._protocol import codec
from .._protocol.job import Job
from .._protocol.masking import Masker

if TYPE_CHECKING:
    from .._options.model import Options


class JobError(Exception):
    """The job cannot go on. The message becomes the column's reason."""


class PytestRefusedError(JobError):
    """pytest refused its arguments or its config."""


class JobFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.job = codec.decode((root / "job.json").read_bytes(), [Job])
        # The option model stays on the host. Here it only lends its types.
        self.options = cast("Options", SimpleNamespace(**self.job.options))
        self.project = root / "project" / self.job.project_folder
        self.masker = Masker({name: os.environ.get(name, "") for name in self.options.pass_env})
