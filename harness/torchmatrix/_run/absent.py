"""Decides whether a stack can run as an absent GPU, and prepares it for that."""

from collections.abc import Iterable
from dataclasses import replace

from packaging.version import Version

from torchmatrix._base.errors import BuildError
from torchmatrix._runtimes.interface import Recipe
from torchmatrix._stacks import cpu_wheel
from torchmatrix._stacks.model import PYPI, Stack
from torchmatrix._vendors import is_triton
from torchmatrix._vendors.targets import NamedTarget, has_targets

# Earlier releases come with Triton 2, which cannot be told a target.
_OLDEST_RELEASE = Version("2.4")


def obstacle(stack: Stack) -> str:
    """Say why the stack cannot run as a target, as far as is known without its lock. Return nothing if it can."""
    if not has_targets(stack.vendor):
        return (
            f"the Triton of {stack.vendor.name} needs its GPU. Use `--device cpu` for this stack, and another stack, "
            "such as `cpu`, for targets."
        )
    if Version(Version(stack.torch).base_version) < _OLDEST_RELEASE:
        return f"the Triton of torch {stack.torch} cannot compile for an absent GPU. Use {_OLDEST_RELEASE} or later."
    is_cpu_build = stack.build == cpu_wheel.BUILD and stack.index != PYPI
    if is_cpu_build and not (stack.packages or stack.sources or stack.lock_file or stack.image):
        return f"the `+{cpu_wheel.BUILD}` build of torch comes without Triton. Name the release without that tag."
    return ""


def as_target(stack: Stack, target: NamedTarget) -> Stack:
    """Return the stack with the settings of one target's column."""
    settings = stack.settings
    changes = {
        "targets": [target.name],
        "small_cpu_wheel": False,  # it has no Triton
        "slurm": settings.slurm.model_copy(update={"gres": ""}),
    }
    return replace(stack, settings=settings.model_copy(update=changes))


def check_triton(recipe: Recipe) -> None:
    """Raise BuildError if the recipe is known to hold no Triton. The probe examines a ready image or interpreter."""
    if recipe.chosen is None or any(map(is_triton, _package_names(recipe))):
        return
    raise BuildError(
        f"a target needs Triton, and the {recipe.chosen.origin} lock of stack `{recipe.stack.name}` has none. "
        "Add `packages = [\"triton\"]` to the stack's table, or use a stack with PyPI's torch, such as `cuda`."
    )


def _package_names(recipe: Recipe) -> Iterable[str]:
    assert recipe.chosen is not None
    yield from recipe.chosen.lock.versions
    for pin in recipe.layer.pins:
        yield pin.name
    for source in recipe.stack.sources:
        yield source.name
