"""The versions between two ends that the stack's indexes have a wheel for."""

from packaging.version import Version

from torchmatrix._base.errors import UsageError
from torchmatrix._run.workspace import Workspace
from torchmatrix._stacks import catalog, indexes
from torchmatrix._stacks.model import Stack
from torchmatrix._stacks.resolve import Target


def between(name: str, good: Version, bad: Version, platform: str, workspace: Workspace) -> list[str]:
    """From the good end to the bad one, ends included, each as it would follow `@`."""
    if good.local != bad.local and not (good.is_devrelease != bad.is_devrelease or None in (good.local, bad.local)):
        raise UsageError(f"{good} and {bad} are different builds. Give both the same tag, or none.")
    tag = f"+{local}" if (local := good.local or bad.local) else ""
    low, high = sorted(Version(end.public) for end in (good, bad))

    def stack_at(version: Version) -> Stack:
        return catalog.get(f"{name}@{version.public}{tag}", workspace.config)

    # On ROCm each release has an index of its own.
    nightly = low.is_devrelease or high.is_devrelease
    minors = [Version(f"{low.major}.{minor}.0") for minor in range(low.minor + 1, high.minor) if not nightly]
    samples = [stack_at(version) for version in (low, *minors, high) if version.is_devrelease == nightly]
    found = set()
    for index, python in {(stack.index, stack.python) for stack in samples}:
        page = indexes.torch_page(workspace.sources.url_of(index))
        for offer in indexes.offers(page, Target(python, platform), workspace.sources):
            version = Version(offer.version.public)
            is_wanted = low < version < high and not version.pre and version.is_devrelease == nightly
            if is_wanted and ((stack := stack_at(version)).index, stack.python) == (index, python):
                found.add(version)
    ordered = [f"{version}{tag}" for version in (low, *sorted(found), high)]
    return ordered if Version(good.public) == low else ordered[::-1]
