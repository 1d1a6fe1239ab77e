"""The versions between two ends that the stack's indexes have a wheel for."""

from dataclasses import replace

from packaging.version import Version

from torchmatrix._base.errors import UsageError
from torchmatrix._run.workspace import Workspace
from torchmatrix._stacks import catalog, indexes
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.reference import Reference
from torchmatrix._stacks.resolve import Target


def between(reference: Reference, good: Version, bad: Version, platform: str, workspace: Workspace) -> list[str]:
    """List the versions from the good end to the bad one, ends included, each as it would follow `@`."""
    tag = _build_tag(good, bad)
    low, high = sorted([Version(good.public), Version(bad.public)])
    is_nightly = low.is_devrelease or high.is_devrelease

    def stack_at(version: Version) -> Stack:
        return catalog.get(replace(reference, release=f"{version.public}{tag}"), workspace.config)

    # On ROCm each release has an index of its own.
    origins = {_origin(stack_at(version)) for version in _one_of_each_release(low, high)}
    offered = set()
    for index, python in origins:
        page = indexes.torch_page(workspace.sources.url_of(index))
        for offer in indexes.offers(page, Target(python, platform), workspace.sources):
            version = Version(offer.version.public)
            is_wanted = low < version < high and not version.pre and version.is_devrelease == is_nightly
            if is_wanted and _origin(stack_at(version)) == (index, python):
                offered.add(version)
    ordered = [f"{version}{tag}" for version in (low, *sorted(offered), high)]
    if Version(good.public) == high:
        ordered.reverse()
    return ordered


def _build_tag(good: Version, bad: Version) -> str:
    """Return the `+build` that the ends name, or nothing. A release and a nightly may differ in it."""
    if good.local and bad.local and good.local != bad.local and good.is_devrelease == bad.is_devrelease:
        raise UsageError(f"{good} and {bad} are different builds. Give both the same tag, or none.")
    build = good.local or bad.local
    if build:
        return f"+{build}"
    return ""


def _one_of_each_release(low: Version, high: Version) -> list[Version]:
    nightlies = [end for end in (low, high) if end.is_devrelease]
    if nightlies:
        return nightlies
    releases = [low, high]
    for minor in range(low.minor + 1, high.minor):
        releases.append(Version(f"{low.major}.{minor}.0"))
    return releases


def _origin(stack: Stack) -> tuple[str, str]:
    """Return the index that a stack's torch comes from, and the Python that it is for."""
    return stack.index, stack.python
