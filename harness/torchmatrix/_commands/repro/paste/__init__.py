"""Reads an environment out of whatever someone pasted."""

from collections.abc import Sequence

from torchmatrix._base.errors import UsageError
from torchmatrix._commands.repro.paste import builds, collect_env, package_list, reports, tidy
from torchmatrix._commands.repro.paste.environment import INDEX_BUILD, Environment

__all__ = ["INDEX_BUILD", "Environment", "read"]


def read(text: str) -> Environment:
    """Read a collect_env report, or else another report, or else a package list. Raise UsageError without torch."""
    lines = tidy.lines(text)
    other_reports = reports.read_all(lines)
    environment = collect_env.read(lines)
    if environment:
        _fill_in_packages(environment, [package_list.read(lines), *other_reports])
    elif other_reports:
        environment = other_reports[0]
    else:
        environment = package_list.read(lines)
    if not environment.torch:
        raise UsageError(
            "this text names no installed torch with its whole version. "
            "Ask for the whole output of `python -m torch.utils.collect_env`, or of `torchmatrix snapshot`."
        )
    builds.settle(environment)
    return environment


def _fill_in_packages(environment: Environment, others: Sequence[Environment]) -> None:
    """Add the packages that collect_env leaves out, such as xformers, from other readings with the same torch."""
    for other in others:
        if other.torch and other.version.public == environment.version.public:
            environment.packages.versions = other.packages.versions | environment.packages.versions
            environment.packages.urls = other.packages.urls | environment.packages.urls
