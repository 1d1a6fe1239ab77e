"""Decides as which absent GPUs a stack runs, and prepares it for that."""

from collections.abc import Iterable, Sequence

from packaging.version import Version

from torchmatrix._base.errors import BuildError
from torchmatrix._options.model import Options
from torchmatrix._run.settings import stack_with
from torchmatrix._run.workspace import Workspace
from torchmatrix._runtimes.interface import Recipe
from torchmatrix._stacks import cpu_wheel
from torchmatrix._stacks.axes import NoColumnError
from torchmatrix._stacks.model import PYPI, Stack
from torchmatrix._vendors import is_triton
from torchmatrix._vendors.targets import NamedTarget, has_targets, is_none

# Earlier releases lack internals that the agent needs to show the tests a GPU. The probe examines the later ones.
_OLDEST_RELEASE = Version("2.9")


class NoTargetError(NoColumnError):
    """A stack cannot run as the targets that were asked for."""


def chosen_targets(stack: Stack, in_its_id: Sequence[str], workspace: Workspace) -> list[NamedTarget]:
    """Return the targets that the stack's id names, or else those of `--as` or of the config.

    Where they cannot apply, those of the config give way, and any others raise NoTargetError.
    """
    words = in_its_id or stack.settings.targets
    targets = _named(words, workspace)
    if in_its_id and workspace.typed.targets:
        targets = _also_typed(targets, stack, workspace)
    if not targets:
        return []
    problem = _clash(stack.settings) or obstacle(stack)
    if problem and (in_its_id or workspace.typed.targets):
        raise NoTargetError(f"`{stack.reference}` cannot run as {targets[0].name}: {problem}")
    if problem:
        if not _clash(stack.settings):  # a flag wins over the config without a word
            workspace.warn(f"`{stack.reference}` runs without the configured `targets`: {problem}")
        return []
    for word in words:
        if card := workspace.targets.other_card(word):
            workspace.warn(f"`{word}` has the same limits for a kernel as {card}, which is the card that tests see.")
    return targets


def _named(words: Sequence[str], workspace: Workspace) -> list[NamedTarget]:
    if not words or is_none(words):
        return []
    return workspace.targets.named(words)


def _also_typed(targets: Sequence[NamedTarget], stack: Stack, workspace: Workspace) -> list[NamedTarget]:
    """Keep those of an id's targets that `--as` names too."""
    typed = _named(workspace.typed.targets, workspace)
    kept = [target for target in targets if target in typed]
    if not kept:
        raise NoTargetError(
            f"--as {','.join(workspace.typed.targets)} leaves no column of `{stack.reference}+{targets[0].name}`. "
            "Name the targets in one place."
        )
    return kept


def _clash(options: Options) -> str:
    """Say which flag needs the values that a target never computes. Return nothing if none does."""
    if options.device == "cpu":
        return "`--device cpu` runs the tests on the CPU, and a target shows them a GPU. Leave one of the two out."
    if options.audit:
        return "--audit checks values, and a target computes none. Leave one of the two out."
    return ""


def obstacle(stack: Stack) -> str:
    """Say why the stack cannot run as a target, as far as is known without its lock. Return nothing if it can."""
    if not has_targets(stack.vendor):
        return (
            f"the Triton of {stack.vendor.name} needs its GPU. Use `--device cpu` for this stack, and another stack, "
            "such as `cpu`, for targets."
        )
    if Version(Version(stack.torch).base_version) < _OLDEST_RELEASE:
        return f"torch {stack.torch} is too old to be shown an absent GPU. Use {_OLDEST_RELEASE} or later."
    is_cpu_build = stack.build == cpu_wheel.BUILD and stack.index != PYPI
    if is_cpu_build and not (stack.packages or stack.sources or stack.lock_file or stack.image):
        return f"the `+{cpu_wheel.BUILD}` build of torch comes without Triton. Name the release without that tag."
    return ""


def as_target(stack: Stack, target: NamedTarget) -> Stack:
    """Return the stack with the settings of one target's column. It needs Triton, and asks a cluster for no GPU."""
    slurm = stack.settings.slurm.model_copy(update={"gres": ""})
    return stack_with(stack, targets=[target.name], small_cpu_wheel=False, slurm=slurm)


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
