"""One family of errors. Each message names the cause and says what to do next."""

from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    TESTS_FAILED = 1
    USAGE = 2
    INCOMPLETE = 3


class TorchmatrixError(Exception):
    exit_status = Exit.INCOMPLETE


class UsageError(TorchmatrixError):
    """Bad flags, config or input."""

    exit_status = Exit.USAGE


class BuildError(TorchmatrixError):
    """An environment cannot be resolved, built or reached. It costs one column."""


class StoppedError(TorchmatrixError):
    """A signal asked us to stop."""
