"""Changes the options of one column, after all layers of the config have been applied."""

from dataclasses import replace
from typing import Any

from torchmatrix._stacks.model import Stack


def stack_with(stack: Stack, **settings: Any) -> Stack:
    """Return the stack with these options, given by field name, in place of its own."""
    return replace(stack, settings=stack.settings.model_copy(update=settings))
